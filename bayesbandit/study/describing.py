"""A study's offers, chances and budget promise in words, for plans and reports."""

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.names import listing
from bayesbandit.study.offers import Offer
from bayesbandit.study.study import Study

_GROUPS_NAMED = 8
HELD_FOR_A_REMINDER = (
    "The study pays late completes and does not say whether it sends reminders, so money is held "
    "for a large one."
)


def offer_text(study: Study, offer: Offer) -> str:
    return f"“{offer.name}”" if study.offers else f"{offer.name} {study.currency}"


def chances_text(study: Study, chances: Floats) -> str | None:
    """Who gets what, from chances (group, offer). None if the groups are too many to list."""

    def mix(row: Floats) -> str:
        parts = []
        for index in np.flatnonzero(row[: len(study.menu)]):
            seconds = np.flatnonzero(row * (study.follows == index))
            then = " or ".join(str(study.all_offers[second].promised) for second in seconds)
            who = "all" if row[index] > 0.9999 else f"{row[index]:.0%}"
            follow_up = f", with a follow-up at {then}" if then else ""
            parts.append(f"{who} get {offer_text(study, study.menu[index])}{follow_up}")
        return " and ".join(parts)

    mixes = [mix(row) for row in chances]
    if len(set(mixes)) == 1:
        return mixes[0] + (", in every group" if len(mixes) > 1 else "")
    if len(mixes) > _GROUPS_NAMED:
        return None
    return "; ".join(f"in {name}, {text}" for name, text in zip(study.groups, mixes, strict=True))


def reminders_text(study: Study) -> str:
    """The sequence, as in "they get ...", and the offers that stop short of it."""
    sequence = study.reminders or ()
    names = [
        f"{one.name} on day {one.day}" if one.name else f"on day {one.day}" for one in sequence
    ]
    count = "a reminder" if len(sequence) == 1 else f"{len(sequence)} reminders"
    shorter = [
        f"{offer_text(study, offer)} gets {f'the first {number}' if number else 'none'}"
        for offer in study.menu
        if (number := len(study.reminders_of(offer))) < len(sequence) and offer in study.in_use
    ]
    aside = f" ({'; '.join(shorter)})" if shorter else ""
    return f"{count} of the same offer: {listing(names, len(names))}{aside}"


def risk_rests_on(study: Study) -> str:
    """What the budget promise rests on, as status, plans and protocols say it."""
    if study.arrivals:
        clicks = (
            " It cannot cover the clicks of those who come while the study is paused or closed."
        )
        return "The hard cap holds the full amount for every open offer." + clicks * bool(
            study.contact_cost
        )
    if not study.bill_is_uncertain:
        return "Everything is paid with the invitation, so the bill is known in advance."
    if study.overspend_risk == 0:
        what = "every open offer" + " and its reminders" * bool(study.reminders)
        return (
            f"The hard cap holds the full amount for {what}, and rests only on exports being whole "
            "and up to date."
        )
    recording = " Record outcomes before each reminder, or more are sent than it allows for."
    recording *= any(map(study.cost_of_reminders, study.menu))
    if study.has_one_decision:
        return (
            "With one batch nothing is learned in time, so the risk rests wholly on the prior: "
            f"if response is far from what it allows, the budget will be passed.{recording}"
        )
    sentences = []
    if study.release:
        sentences.append(
            "The cases in a release are invited even if response is far above the prior's."
        )
    sentences.append(
        "The risk rests on response not rising sharply from batch to batch, and on "
        f"{_of_reminders(study)}."
    )
    if study.follow_up:
        sentences.append("The study's own follow-ups are allowed for.")
    return " ".join(sentences) + recording


def _of_reminders(study: Study) -> str:
    if study.reminders == ():
        return "no reminder being sent"
    return "the reminders that no batch has yet seen adding at most half as many completes again"


def duration_text(days: float) -> str:
    """A length of time, rounded down to a unit that suits it."""
    for unit, length in [("day", 1), ("hour", 1 / 24)]:
        if days >= 2 * length:
            return f"{int(days / length):,} {unit}s"
    return f"{max(int(days * 1440), 2)} minutes"
