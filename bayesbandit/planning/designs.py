"""The designs that a plan compares. Each is a problem for the one batch decision."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.release.risk import Shortfall, shortfall
from bayesbandit.allocation.rules import ADAPTIVE_RULES
from bayesbandit.priors.matching import flat_prior
from bayesbandit.priors.prior import Prior
from bayesbandit.study.describing import chances_text, offer_text
from bayesbandit.study.frame_summary import Frame
from bayesbandit.study.offers import Offer
from bayesbandit.study.study import POLICIES, Study

ORACLE = "oracle"
NO_FOLLOW_UP = "no-follow-up"
OWN_CHANCES = "own-chances"
FLAT, FIXED, ADAPTIVE = range(3)  # the effort of fielding a design, from the least up


class Design(NamedTuple):
    """A way to run the study."""

    problem: Problem
    description: str
    effort: int | None  # FLAT, FIXED or ADAPTIVE; None if it cannot be recommended
    study: Study | None  # that fields it; None if none can
    shortfall: Shortfall | None = (
        None  # why it is ruled out, if the budget cannot cover its release
    )


def flat_designs(study: Study, problem: Problem, index: int) -> list[Design]:
    """One offer on the menu for everyone: alone, and with each follow-up that it could have."""
    amounts = np.array([float(offer.amount) for offer in study.all_offers])
    indices, offer = np.arange(len(amounts)), study.menu[index]

    def nearest_to(wanted: int, among: np.ndarray) -> np.ndarray:
        """A group whose menu lacks an offer gets the one that is nearest to it in amount."""
        distance = abs(amounts - amounts[wanted]) + 1e-9 * (indices != wanted)
        nearest = np.where(problem.menu & among, distance, np.inf).argmin(axis=1)
        return np.asarray((nearest[:, None] == indices) & problem.menu & among)

    first = nearest_to(index, problem.follows < 0)
    what = offer_text(study, offer)
    aside = "" if first[:, index].all() else ", or the nearest on a group's menu"
    designs = [unadapting(study, problem, first, f"a flat offer of {what}{aside}", FLAT)]
    for second in np.flatnonzero(problem.follows == index).tolist():
        then = nearest_to(second, problem.follows == first.argmax(axis=1)[:, None])
        raised_to = study.all_offers[second].promised
        how = f"a follow-up at {'the same' if raised_to == offer.promised else raised_to}"
        words = f"a flat offer of {what} with {how}{aside}"
        designs.append(unadapting(study, problem, first | then, words, FLAT))
    return designs


def uniform_design(study: Study, problem: Problem) -> Design:
    chances = problem.set_shares(problem.menu.astype(float))
    return unadapting(study, problem, chances, "equal randomisation over the menu", FIXED)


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
        mix = {study.menu[index].name: round(float(row[index]), 4) for index in used}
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
    """Each rule. Those that a study file can name start both from flat priors and from its own."""
    adapting = adapting_study(study)
    warm, cold = (
        Problem.from_study(adapting, start, frame) for start in (prior, flat_prior(study))
    )
    designs = {}
    exploring = ", with a small chance of each other offer" * (study.probability_floor != 0)
    for name, rule in ADAPTIVE_RULES.items():
        if not rule.suits(study):
            continue
        if name not in POLICIES:
            designs[name] = Design(replace(warm, rule=name), rule.description, None, None)
            continue
        fielded, effort = replace(adapting, policy=name), ADAPTIVE
        words = f"adapting offers, by {rule.description} from"
        if study.has_one_decision:
            effort, words = (
                FIXED,
                f"fixed offers by group{exploring}, set from",
            )
        designs[f"{name}-cold"] = Design(
            replace(cold, rule=name), f"{words} flat priors", effort, replace(fielded, prior=None)
        )
        if study.prior:
            designs[f"{name}-warm"] = Design(
                replace(warm, rule=name), f"{words} your prior", effort, fielded
            )
    return designs


def without_follow_ups(study: Study, prior: Prior, frame: Frame) -> Design:
    """The study file's design with one offer to each case, to show what the second brings."""
    groups = {name: replace(group, follow_up=None) for name, group in study.groups.items()}
    tables = prior.tables(prior.groups, range(len(study.menu)))
    single = replace(study, follow_up=None, groups=groups)
    problem = Problem.from_study(single, replace(prior, offers=list(study.menu), **tables), frame)
    effort = ADAPTIVE if single.adapts else FIXED
    how = "adapting offers" if single.adapts else "offers fixed in advance"
    return Design(problem, f"the study file's {how}, with no follow-up", effort, single)


def release_shortfall(problem: Problem, cases: Floats) -> Shortfall | None:
    """Why a design cannot pay for the cases that it must invite; None if it can."""
    return shortfall(problem, problem.before_any_batch(cases))


def flat_name(offer: Offer) -> str:
    return f"flat-{offer.name}"


def stated_design(study: Study, designs: dict[str, Design]) -> str:
    """The name of the design that the study file describes."""
    if not study.never_adapts:
        return f"{study.policy}-{'warm' if study.prior else 'cold'}"
    if not any(group.chances for group in study.groups.values()):
        return "uniform"
    return next((name for name, design in designs.items() if design.study == study), OWN_CHANCES)


def with_chances(problem: Problem, chances: np.ndarray) -> Problem:
    """The same problem, with chances (group, offer) that never change."""
    return replace(
        problem, rule="uniform", menu=chances > 0, floor=chances.astype(float), exploration_cost=0.0
    )


def without_floor(problem: Problem) -> Problem:
    """The same, with no least chances for the groups that adapt."""
    return replace(problem, floor=problem.floor * ~problem.adapts, exploration_cost=0.0)
