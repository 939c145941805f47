"""How a study's offers were assigned, in the words of a methods section."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesbandit._util.display import count
from bayesbandit._util.names import listing
from bayesbandit.allocation.rules import RULES
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.priors.prior import PAST_WAVES
from bayesbandit.study.describing import chances_text, offer_text, reminders_text

SHARP = 0.25  # the share of a batch's chances that must have moved to other offers
_ENOUGH = 20  # first offers, for a batch's mix to be worth a remark
_SURPRISE = 1.15  # the ratio of completes to the prior's forecast that is given as a reason


def methods_paragraph(state: StudyState) -> str:
    study, days = state.study, state.batch_days
    if not len(days):
        return "No offer has been made yet."
    made = state.count().sum(axis=1)
    first_days, second_days = (days[made[:, study.attempts == n].any(axis=1)] for n in (1, 2))
    when = _when(first_days)
    units = "Households" if study.household else "Cases"
    by = f" by {listing(state.group_columns)}" if state.group_columns not in ([], ["group"]) else ""
    within = f" within {len(state.groups)} groups{by}" if len(state.groups) > 1 else ""
    possible = [
        study.all_offers[index] for index in np.flatnonzero(state.probabilities.any((0, 1)))
    ]
    menu = [offer_text(study, offer) for offer in possible if offer.let_pass is None]
    sentences = [
        f"Offers of {listing(menu, len(menu))} went out in {when}.",
        f"Each was open for {study.response_window_days} days.",
        f"{units} were drawn and given offers at random{within}, and every chance was logged.",
    ]
    if study.arrivals:
        sentences = [
            f"People came by themselves from {days[0]} to {days[-1]}, and were offered "
            f"{listing(menu, len(menu))} or turned away, at random{within}.",
            "Every chance was logged.",
            f"An offer was good for {study.arrivals.hold_minutes:g} minutes.",
        ]
    if study.never_adapts:
        who_got_what = chances_text(study, study.fixed_chances * (study.follows < 0))
        listed = f": {who_got_what}" if who_got_what else ""
        sentences.append(f"The chances of the first offers were fixed in advance{listed}.")
    elif len(first_days) < 2 and not study.arrivals:
        sentences.append(
            "The chances of the first offers were set in advance, from the starting beliefs, to "
            "make the weighted sample as large as the budget allowed."
        )
    else:
        often = f"In each of {len(days)} periods" if study.arrivals else "Before each batch"
        sentences.append(
            f"{often}, the chances were set by {RULES[study.policy].description} from "
            "the outcomes so far, to make the weighted sample as large as the budget allowed."
        )
    if study.reminders:
        sentences.append(f"Cases that stayed silent were to get {reminders_text(study)}.")
    elif len(state.reminders.mailing):
        sentences.append(f"{len(state.reminders.mailing):,} reminders were sent to silent cases.")
    if promises := sorted({offer.promised for offer in possible if offer.let_pass is not None}):
        amounts = listing(promises, len(promises))
        sentences.append(f"Silent cases could be drawn at random for a follow-up, at {amounts}.")
    if len(second_days):
        sentences.append(f"Follow-ups went out in {_when(second_days)}.")
    if len(state.designs) > 1:
        sentences.append("That is the design as it was last amended.")
    return " ".join([*sentences, _prior_sentence(state)])


def _when(days: NDArray[Any]) -> str:
    if len(days) < 2:
        return f"one batch, on {days[0]}" if len(days) else "no batch so far"
    return f"{len(days)} batches, from {days[0]} to {days[-1]}"


def _prior_sentence(state: StudyState) -> str:
    prior = state.prior
    if not prior.worth.any():
        return "The study began with flat priors, which take every response rate as equally likely."
    fit = f" (fit {prior.fit_hash[:12]})" if prior.fit_hash and prior.source == PAST_WAVES else ""
    worth = np.median(prior.worth[state.study.offered])
    return (
        f"The starting beliefs came from {prior.source or 'a supplied prior'}{fit}, and counted as "
        f"about {count(worth)} cases for each group and offer. {prior.conditions or ''}"
    ).strip()


def sharp_changes(state: StudyState) -> list[str]:
    """A sentence for each batch whose mix of first offers was unlike the one before."""
    firsts = len(state.study.menu)
    invited, chances = state.count()[..., :firsts].sum(axis=2), state.probabilities[..., :firsts]
    amounts, sentences = np.array(state.prior.amounts[:firsts]), []
    batches = np.flatnonzero(invited.sum(axis=1) >= _ENOUGH)
    for before, now in pairwise(batches.tolist()):
        weights = invited[now] * (invited[before] > 0)
        if not weights.any():
            continue
        old, new = (np.average(chances[batch], axis=0, weights=weights) for batch in (before, now))
        moved = np.average(abs(chances[now] - chances[before]).sum(axis=1) / 2, weights=weights)
        if moved >= SHARP:
            sentences.append(
                f"In batch {now + 1}, {moved:.0%} of the chances moved to other offers, and the "
                f"mean offer went from {old @ amounts:,.2f} to {new @ amounts:,.2f}. "
                f"{_reason(state, before, now, (new - old) @ amounts)}"
            )
    return sentences


def _reason(state: StudyState, before: int, now: int, raised_by: float) -> str:
    """What may explain a sharp change. The ledger holds no reasons, so this names what changed."""
    designs = state.designs.iloc[1:]
    amended = designs.change[(designs.after_batch > before) & (designs.after_batch <= now)]
    if len(amended):
        return f"The design had been amended: {' '.join(amended)}"
    ratio = _against_forecast(state, now)
    if ratio > _SURPRISE and raised_by < 0:
        return f"Response had been {ratio - 1:.0%} above the forecast, leaving less for each case."
    if ratio < 1 / _SURPRISE and raised_by > 0:
        return f"Response had been {1 - ratio:.0%} below the forecast, leaving more for each case."
    if now + 1 == state.study.batches:
        return "It was the last batch, which explores less and is fitted to the money that is left."
    if before == 0:
        return "It was the first batch that could learn from this study's own outcomes."
    return "The outcomes so far had changed which offers seemed the best value for the money left."


def _against_forecast(state: StudyState, batch: int) -> float:
    """The completes known before a batch, over the prior's forecast for the windows then closed."""
    closed = state.ages_on(state.batch_days[batch].item()) >= state.study.response_window_days
    heard = state.lags < state.ages_on(state.batch_days[batch].item())[state.offers.batch]
    forecast = (state.count(~state.wasted) * state.prior.mean)[closed].sum()
    if not (state.prior.worth.any() and forecast > 0):
        return 1.0
    return float(state.count(heard & (state.lags >= 0))[closed].sum() / forecast)
