"""What happens to a recommendation if something that the prior had to assume is wrong."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats
from bayesbandit.planning.designs import Design
from bayesbandit.planning.recommend import WORTH_THE_TROUBLE, clearly_beats
from bayesbandit.planning.simulator import Runs, Simulator
from bayesbandit.priors import fewer_reminders
from bayesbandit.priors.prior import BELIEF, NEVER_TOGETHER, PUBLISHED, Prior
from bayesbandit.study.offers import Offer
from bayesbandit.study.study import Study

WAVES = 100  # enough for differences on the same waves
_WORTH_SAYING = 0.1  # the loss of effective sample at which a forecast turns on an assumption


class Doubt(NamedTuple):
    """A way in which an assumption could be wrong."""

    words: str  # as in "If ..."
    applied_to: Callable[[Floats], Floats]  # rates (wave, group, offer)


def doubts(study: Study, prior: Prior) -> Iterator[Doubt]:
    offers, is_first = study.all_offers, study.follows < 0
    if prior.assumes_follow_ups:
        factor = np.where(is_first, 1, 0.25)
        yield Doubt("follow-ups bring a quarter of what is assumed", lambda rates: rates * factor)
    least = [_cheapest_like(study, offer) for offer in offers]
    if prior.source in (PUBLISHED, BELIEF) and least != list(range(len(offers))):
        yield Doubt("money adds a third of what is assumed", lambda r: (r + 2 * r[..., least]) / 3)
    if fewer_reminders.ASSUMED in prior.assumptions:
        gains = fewer_reminders.USUAL_GAIN * np.array([1, 3])
        usual, larger = fewer_reminders.share_kept(study, gains)
        yield Doubt("reminders add three times what is assumed", lambda r: r * larger / usual)
    if NEVER_TOGETHER in prior.assumptions:
        has_both = np.array([len(offer.parts) > 1 for offer in offers])
        yield Doubt(
            "offers with two parts bring a fifth fewer completes than is assumed",
            lambda rates: rates * np.where(has_both, 0.8, 1),
        )


def _cheapest_like(study: Study, offer: Offer) -> int:
    """The index of the smallest offer that differs from one in its money alone."""

    def rest(one: Offer) -> object:
        return one.conditions, one.let_pass, study.reminders_of(one)

    alike = [other for other in study.all_offers if rest(other) == rest(offer)]
    return study.all_offers.index(min(alike, key=lambda other: (other.amount, other != offer)))


def what_if(
    study: Study,
    prior: Prior,
    simulator: Simulator,
    rivals: dict[str, Design],
    recommended: str,
    as_forecast: Runs,
) -> tuple[pd.DataFrame, list[str]]:
    """Field the `rivals`, unchanged, under each doubt. Gives a table, and what is worth saying."""
    rows, sentences, few = [], [], simulator.first(WAVES)
    for doubt in doubts(study, prior):
        wrong = replace(few, rates=doubt.applied_to(few.rates))
        runs = {name: wrong.run(design.problem, "what if") for name, design in rivals.items()}
        # The few waves may be better or worse than all of them, so figures are scaled to those.
        scale = as_forecast.effective_n.mean() / max(as_forecast.effective_n[:WAVES].mean(), 1e-9)
        size = {name: scale * its.effective_n.mean() for name, its in runs.items()}
        rows += [(doubt.words, name, size[name], runs[name].spend.mean()) for name in runs]

        best = max(runs, key=lambda name: runs[name].score.mean())
        expected = as_forecast.effective_n.mean()
        outcome = (
            f"If {doubt.words}, the recommended design gives an effective sample of "
            f"{size[recommended]:,.0f} and not {expected:,.0f}"
        )
        if clearly_beats(runs[best], runs[recommended], WORTH_THE_TROUBLE):
            sentences.append(
                f"The recommendation turns on something assumed. {outcome}. Then {best} would be "
                f"better, with {size[best]:,.0f}: it is {rivals[best].description}."
            )
        elif size[recommended] < (1 - _WORTH_SAYING) * expected:
            sentences.append(f"{outcome}. No other design would do clearly better.")
    return pd.DataFrame(rows, columns=["what_if", "design", "effective_n", "spend"]), sentences
