"""The designs that a plan compares. Each is a problem for the one batch decision."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.history import before_any_batch
from bayesbandit.allocation.problem import Problem, problem_of
from bayesbandit.allocation.release import shortfall
from bayesbandit.bandits.state import BAYES_UCB, BUDGETED_THOMPSON, THOMPSON, UNIFORM
from bayesbandit.priors.matching import flat_prior
from bayesbandit.priors.prior import Prior
from bayesbandit.study.describing import chances_text, offer_text
from bayesbandit.study.frame_summary import Frame
from bayesbandit.study.offers import Offer
from bayesbandit.study.study import Study

ORACLE = "oracle"
NO_FOLLOW_UP = "no-follow-up"
OWN_CHANCES = "own-chances"
FLAT, FIXED, ADAPTIVE = range(3)


class Design(NamedTuple):
    """A way to run the study."""

    problem: Problem
    description: str
    effort: int | None  # FLAT, FIXED or ADAPTIVE; None if it is there only to compare with
    study: Study | None  # that fields it; None if none can


def flat_designs(study: Study, problem: Problem, place: int) -> list[Design]:
    """One offer on the menu for everyone: a design for each follow-up that it could have."""
    amounts = np.array([float(offer.amount) for offer in study.all_offers])
    places, offer = np.arange(len(amounts)), study.menu[place]

    def nearest_to(wanted: int, among: np.ndarray) -> np.ndarray:
        """A group whose menu lacks an offer gets the one that is nearest to it in amount."""
        distance = abs(amounts - amounts[wanted]) + 1e-9 * (places != wanted)
        nearest = np.where(problem.menu & among, distance, np.inf).argmin(axis=1)
        return np.asarray((nearest[:, None] == places) & problem.menu & among)

    first = nearest_to(place, problem.follows < 0)
    what = offer_text(study, offer)
    aside = "" if first[:, place].all() else ", or the nearest on a group's menu"
    designs = []
    for second in np.flatnonzero(problem.follows == place).tolist():
        then = nearest_to(second, problem.follows == first.argmax(axis=1)[:, None])
        raised_to = study.all_offers[second].promised
        how = "a reminder" if raised_to == offer.promised else f"a follow-up at {raised_to}"
        words = f"a flat offer of {what} with {how}{aside}"
        designs.append(unadapting(study, problem, first | then, words, FLAT))
    return designs or [unadapting(study, problem, first, f"a flat offer of {what}{aside}", FLAT)]


def uniform_design(study: Study, problem: Problem) -> Design:
    chances = within_pools(problem, problem.menu.astype(float))
    return unadapting(study, problem, chances, "equal randomisation over the menu", None)


def fixed_design(study: Study, problem: Problem, chances: np.ndarray) -> Design:
    design = unadapting(study, problem, chances, "", FIXED)
    return design._replace(description=fixed_description(study, design.problem.floor))


def fixed_description(study: Study, chances: Floats) -> str:
    who_gets_what = chances_text(study, chances)
    return f"fixed offers ({who_gets_what})" if who_gets_what else "fixed offers by group"


def unadapting(
    study: Study, problem: Problem, chances: np.ndarray, description: str, effort: int | None
) -> Design:
    """A design in which every group's chances (group, offer) stay as they are.

    A study file gives a group one list of follow-ups for all its first offers, with equal chances.
    The design does the same, so that what is forecast is what can be fielded.
    """
    groups, firsts = {}, len(study.menu)
    for (name, group), row in zip(study.groups.items(), chances, strict=True):
        used = np.flatnonzero(row[:firsts])
        mix = {study.menu[place].name: round(float(row[place]), 4) for place in used}
        seconds = np.flatnonzero(row * np.isin(study.follows, used))
        then = tuple(sorted({study.all_offers[second].promised for second in seconds}))
        follow_up = then if study.follow_up else None
        groups[name] = replace(group, amounts=None, offers=None, chances=mix, follow_up=follow_up)
    made = chances[:, :firsts].any(axis=0)
    reference = study.reference if made[study.reference_index] else study.menu[made.argmax()].name
    fielded = replace(study, policy="uniform", groups=groups, reference=reference)
    return Design(with_chances(problem, fielded.fixed_chances), description, effort, fielded)


def adapting_study(study: Study) -> Study:
    """The study, able to adapt. If it never does, that means letting go of its fixed chances."""
    if not study.never_adapts:
        return study
    groups = {
        name: replace(group, chances=None, offers=tuple(group.chances)) if group.chances else group
        for name, group in study.groups.items()
    }
    return replace(study, policy="thompson", groups=groups)


def adaptive_designs(study: Study, prior: Prior, frame: Frame) -> dict[str, Design]:
    """Each rule, from flat priors and from the study's own."""
    adapting = adapting_study(study)
    warm, cold = (problem_of(adapting, each, frame) for each in (prior, flat_prior(study)))
    designs = {}
    if not (study.release or study.follow_up):  # it knows nothing of either
        by_ratio = "budgeted Thompson sampling, by response over adjusted cost"
        designs["budgeted-thompson"] = Design(
            warm._replace(rule=BUDGETED_THOMPSON), by_ratio, None, None
        )
    for name, rule, words in [
        ("thompson", THOMPSON, "Thompson sampling"),
        ("bayes-ucb", BAYES_UCB, "Bayes-UCB"),
    ]:
        own, effort = replace(adapting, policy=name), None if study.prior else ADAPTIVE
        start = f"adapting offers, by {words} from"
        designs[f"{name}-cold"] = Design(
            cold._replace(rule=rule), f"{start} flat priors", effort, replace(own, prior=None)
        )
        if study.prior:
            designs[f"{name}-warm"] = Design(
                warm._replace(rule=rule), f"{start} your prior", ADAPTIVE, own
            )
    return designs


def without_follow_ups(study: Study, prior: Prior, frame: Frame) -> Design:
    """The study file's design with one offer to each case, to show what the second brings."""
    groups = {name: replace(group, follow_up=None) for name, group in study.groups.items()}
    tables = prior.tables(prior.groups, range(len(study.menu)))
    single = replace(study, follow_up=None, groups=groups)
    problem = problem_of(single, replace(prior, offers=list(study.menu), **tables), frame)
    return Design(problem, "the study file's design without follow-ups", None, single)


def release_shortfall(problem: Problem, cases: Floats) -> str | None:
    """Why a design cannot pay for the cases that it must invite; None if it can."""
    return shortfall(problem, before_any_batch(problem, cases))


def flat_name(offer: Offer) -> str:
    return f"flat-{offer.name}"


def own_design(study: Study, designs: dict[str, Design]) -> str:
    """The name of the design that the study file describes."""
    if not study.never_adapts:
        return f"{study.policy}-{'warm' if study.prior else 'cold'}"
    if not any(group.chances for group in study.groups.values()):
        return "uniform"
    return next((name for name, each in designs.items() if each.study == study), OWN_CHANCES)


def with_chances(problem: Problem, chances: np.ndarray) -> Problem:
    """The same problem, with chances (group, offer) that never change."""
    return problem._replace(
        rule=UNIFORM, menu=chances > 0, floor=chances.astype(float), exploration_cost=0.0
    )


def without_floor(problem: Problem) -> Problem:
    """The same, with no least chances for the groups that adapt."""
    fixed = problem.floor * np.isclose(_pool_sums(problem, problem.floor), 1)
    return problem._replace(floor=fixed, exploration_cost=0.0)


def within_pools(problem: Problem, table: Floats) -> Floats:
    """Each entry (group, offer) as a share of its pool's. A pool of zeros stays so."""
    return np.asarray(table / np.maximum(_pool_sums(problem, table), 1e-300))


def _pool_sums(problem: Problem, table: Floats) -> Floats:
    return np.asarray(table @ (problem.follows[:, None] == problem.follows))
