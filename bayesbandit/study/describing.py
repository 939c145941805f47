"""Offers and their chances in words, for plans and reports."""

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.study.offers import Offer
from bayesbandit.study.study import Study

_GROUPS_NAMED = 8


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
