"""The designs that a plan compares. Each is a problem for the one batch decision."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesbandit.allocation.problem import Problem, problem_of
from bayesbandit.beliefs.matching import flat_prior
from bayesbandit.beliefs.prior import Prior
from bayesbandit.numerics.jit import Floats
from bayesbandit.offers import Offer
from bayesbandit.policies.state import BAYES_UCB, BUDGETED_THOMPSON, THOMPSON, UNIFORM
from bayesbandit.study.study import Study

ORACLE = "oracle"
FLAT, FIXED, ADAPTIVE = range(3)


class Design(NamedTuple):
    """A way to run the study."""

    problem: Problem
    description: str
    effort: int | None  # FLAT, FIXED or ADAPTIVE; None if it is there only to compare with


def simple_designs(study: Study, prior: Prior) -> dict[str, Design]:
    """Each offer for everyone, and all offers at random."""
    problem, amounts = problem_of(study, prior), np.array(prior.amounts)
    places, designs = np.arange(len(amounts)), {}
    for place, offer in enumerate(study.menu):
        # A group whose menu lacks the offer gets the one that is nearest to it in amount.
        distance = abs(amounts - amounts[place]) + 1e-9 * (places != place)
        nearest = np.where(problem.menu, distance, np.inf).argmin(axis=1)
        aside = "" if (nearest == place).all() else ", or the nearest on a group's menu"
        what = f"“{offer.name}”" if study.offers else f"{offer.name} {study.currency}"
        designs[flat_name(offer)] = Design(
            with_chances(problem, nearest[:, None] == places),
            f"a flat offer of {what}{aside}",
            FLAT,
        )
    even = problem.menu / problem.menu.sum(axis=1, keepdims=True)
    return designs | {
        "uniform": Design(with_chances(problem, even), "equal randomisation over the menu", None)
    }


def adaptive_designs(study: Study, prior: Prior) -> dict[str, Design]:
    """Each rule, from flat priors and from the study's own."""
    adapting = replace(study, policy="thompson")
    if never_adapts(study):  # then show what letting go of the fixed chances would bring
        groups = {
            name: replace(group, chances=None, offers=tuple(group.chances))
            if group.chances
            else group
            for name, group in study.groups.items()
        }
        adapting = replace(adapting, groups=groups)
    warm, cold = problem_of(adapting, prior), problem_of(adapting, flat_prior(study))
    by_ratio = "budgeted Thompson sampling, by response over adjusted cost"
    designs = {"budgeted-thompson": Design(warm._replace(rule=BUDGETED_THOMPSON), by_ratio, None)}
    for name, rule, words in [
        ("thompson", THOMPSON, "Thompson sampling"),
        ("bayes-ucb", BAYES_UCB, "Bayes-UCB"),
    ]:
        designs[f"{name}-cold"] = Design(
            cold._replace(rule=rule), f"{words} from flat priors", None if study.prior else ADAPTIVE
        )
        if study.prior:
            designs[f"{name}-warm"] = Design(
                warm._replace(rule=rule), f"{words} from your prior", ADAPTIVE
            )
    return designs


def flat_name(offer: Offer) -> str:
    return f"flat-{offer.name}"


def own_design(study: Study) -> str:
    """The name of the design that the study file describes."""
    if not never_adapts(study):
        return f"{study.policy}-{'warm' if study.prior else 'cold'}"
    return "own-chances" if any(group.chances for group in study.groups.values()) else "uniform"


def never_adapts(study: Study) -> bool:
    return study.policy == "uniform" or all(group.chances for group in study.groups.values())


def with_chances(problem: Problem, chances: np.ndarray) -> Problem:
    """A design in which every group's chances (group, offer) stay as they are."""
    return problem._replace(
        rule=UNIFORM, menu=chances > 0, floor=chances.astype(float), exploration_cost=0.0
    )


def without_floor(problem: Problem) -> Problem:
    """The same, with no least chances for the groups that adapt."""
    fixed: Floats = problem.floor * np.isclose(problem.floor.sum(axis=1, keepdims=True), 1)
    return problem._replace(floor=fixed, exploration_cost=0.0)
