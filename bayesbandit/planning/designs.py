"""The designs that a plan compares. Each is a setting for the one batch decision."""

from typing import NamedTuple

import numpy as np

from bayesbandit.allocation.setting import (
    BAYES_UCB,
    RATIO,
    THOMPSON,
    UNIFORM,
    Setting,
    flat_prior,
    setting_of,
)
from bayesbandit.beliefs.prior import Prior
from bayesbandit.inference.representativeness import effective_size
from bayesbandit.numerics.jit import Floats, Ints
from bayesbandit.planning.fielding import best_offers
from bayesbandit.study import Study

ORACLE = "oracle"
FLAT, FIXED, ADAPTIVE = range(3)


class Design(NamedTuple):
    """A way to run the study."""

    setting: Setting
    description: str
    effort: int | None  # FLAT, FIXED or ADAPTIVE; None if it is there only to compare with


def designs_of(study: Study, prior: Prior, cases: Floats) -> dict[str, Design]:
    warm, cold = setting_of(study, prior), setting_of(study, flat_prior(study))
    designs = {}
    for place, amount in enumerate(study.amounts):
        # A group whose menu lacks the amount gets its nearest one.
        distance = np.where(warm.menu, abs(np.array(prior.amounts) - float(amount)), np.inf)
        setting = _one_amount_each(warm, distance.argmin(axis=1))
        aside = "" if warm.menu[:, place].all() else ", or the nearest amount on a group's menu"
        designs[f"flat-{amount}"] = Design(
            setting, f"a flat offer of {amount} {study.currency}{aside}", FLAT
        )
    designs["uniform"] = Design(
        warm._replace(rule=UNIFORM), "equal randomisation over the menu", None
    )
    if study.prior:
        chosen = _best_fixed(warm, cases, prior.mean)
        offers = ", ".join(
            f"{study.amounts[at]} for {name}" for name, at in zip(study.groups, chosen, strict=True)
        )
        said = f" ({offers})" if len(chosen) <= 8 else ""
        designs["fixed"] = Design(
            _one_amount_each(warm, chosen), f"a fixed offer per group{said}", FIXED
        )
    talk = "budgeted Thompson sampling, by response over adjusted cost"
    designs["budgeted-thompson"] = Design(warm._replace(rule=RATIO), talk, None)
    for name, rule, words in [
        ("thompson", THOMPSON, "Thompson sampling"),
        ("bayes-ucb", BAYES_UCB, "Bayes-UCB"),
    ]:
        effort = None if study.prior else ADAPTIVE
        designs[f"{name}-cold"] = Design(
            cold._replace(rule=rule), f"{words} from flat priors", effort
        )
        if study.prior:
            designs[f"{name}-warm"] = Design(
                warm._replace(rule=rule), f"{words} from your prior", ADAPTIVE
            )
    return designs


def own_design(study: Study) -> str:
    """The design that the study file describes."""
    return (
        study.policy
        if study.policy == "uniform"
        else f"{study.policy}-{'warm' if study.prior else 'cold'}"
    )


def known_rates_setting(setting: Setting) -> Setting:
    return setting._replace(rule=THOMPSON, floor=0.0)


def _one_amount_each(setting: Setting, amounts: Ints) -> Setting:
    return setting._replace(rule=UNIFORM, menu=amounts[:, None] == np.arange(setting.menu.shape[1]))


def _best_fixed(setting: Setting, cases: Floats, rates: Floats) -> Ints:
    """Start from the best mix of amounts, and settle each group on one of those in its mix."""

    def size(amounts: Ints) -> float:
        offers = best_offers(_one_amount_each(setting, amounts), cases, rates)
        return float(effective_size((offers * rates).sum(axis=1), setting.shares))

    mix = best_offers(known_rates_setting(setting), cases, rates)
    chosen: Ints = mix.argmax(axis=1)
    for group, amount in zip(*np.nonzero(mix), strict=True):
        other = np.where(np.arange(len(chosen)) == group, amount, chosen)
        chosen = max(chosen, other, key=size)
    return chosen
