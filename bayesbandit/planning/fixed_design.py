"""The best designs that never adapt, so that adapting is credited only with what it adds."""

from dataclasses import replace

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.decide import decide
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.sources.frame import FrameSource
from bayesbandit.planning.designs import (
    Design,
    fixed_design,
    flat_designs,
    release_shortfall,
    without_floor,
)
from bayesbandit.planning.oracle import best_offers
from bayesbandit.planning.recommend import NEGLIGIBLE
from bayesbandit.planning.simulator import Runs, Simulator
from bayesbandit.study.study import Study

# The best mix at the expected rates need not be the best on average: some money is held back for
# risk, and a wave that responds poorly leaves some over. So mixes for other sums are tried too.
_BUDGET_SHARES = (0.6, 0.75, 0.87, 0.94, 1.0, 1.15)
# A release cannot be cut back, so its mix must be safe as it is. A little less allows for rounding.
_SAFE_SHARES = (0.93, 0.98)
_SCREENING_WAVES = 100


def best_flat(study: Study, problem: Problem, index: int, simulator: Simulator) -> Design:
    """One offer on the menu for everyone, with whichever one follow-up suits it best, if any."""
    designs, screening = flat_designs(study, problem, index), simulator.first(_SCREENING_WAVES)
    if len(designs) == 1:
        return designs[0]
    scores = [screening.run(design.problem, "flat offers").score.mean() for design in designs]
    scores[0] *= 1 + NEGLIGIBLE  # nobody should be approached again for next to nothing
    return designs[int(np.argmax(scores))]


def best_fixed(
    study: Study,
    problem: Problem,
    rates: Floats,
    simulator: Simulator,
    flat_runs: list[tuple[Problem, Runs]],
) -> tuple[Design, Runs] | None:
    """Each group gets one offer or a mix of two, the same in every batch. A flat one may win."""
    free = replace(problem, floor=np.zeros(problem.floor.shape))
    mixes = [
        _chances(replace(free, budget=share * free.budget), simulator.cases, rates)
        for share in _BUDGET_SHARES
    ]
    if study.release and not study.follow_up:
        mixes += [_safe_mix(free, simulator.cases, share) for share in _SAFE_SHARES]
    candidates = [fixed_design(study, problem, mix) for mix in np.unique(mixes, axis=0)]
    candidates = [
        design for design in candidates if not release_shortfall(design.problem, simulator.cases)
    ]
    screening = simulator.first(_SCREENING_WAVES)
    finalists = [(fixed_design(study, problem, flat.floor), runs) for flat, runs in flat_runs]
    if candidates:
        mixed = max(
            candidates, key=lambda design: screening.run(design.problem, "fixed").score.mean()
        )
        finalists.append(_alike_if_as_good(study, problem, mixed, simulator))
    return max(finalists, key=lambda finalist: finalist[1].score.mean(), default=None)


def _alike_if_as_good(
    study: Study, problem: Problem, tailored: Design, simulator: Simulator
) -> tuple[Design, Runs]:
    """One mix for all groups, unless treating them differently gains something.

    Groups that the prior takes to be alike would otherwise get different offers by mere noise.
    """
    runs = simulator.run(tailored.problem, "fixed")
    shares = problem.set_shares(problem.menu * runs.offers.sum(axis=0))
    mix = problem.set_shares((20 * shares).round())  # in steps of 5%
    if len(mix) == 1 or not mix[:, : problem.first_offers].any(axis=1).all():
        return tailored, runs
    alike = fixed_design(study, problem, mix)
    if release_shortfall(alike.problem, simulator.cases):
        return tailored, runs
    its_runs = simulator.run(alike.problem, "fixed")
    as_good = its_runs.score.mean() >= (1 - NEGLIGIBLE) * runs.score.mean()
    return (alike, its_runs) if as_good else (tailored, runs)


def _safe_mix(problem: Problem, cases: Floats, share: float) -> Floats:
    """The chances that the decision itself would give, were all releases made in one batch."""
    assert isinstance(problem.source, FrameSource)
    source = replace(problem.source, release=problem.source.release.sum(keepdims=True))
    budget = share * problem.budget
    at_once = replace(without_floor(problem), rule="uniform", source=source, budget=budget)
    batch = decide(at_once, at_once.before_any_batch(cases), np.random.default_rng(0))
    return problem.set_shares((100 * batch.probabilities[0] * (problem.follows < 0)).round())


def _chances(problem: Problem, cases: Floats, rates: Floats) -> Floats:
    """The shares of the best offers at known rates, in whole percents."""
    offers, first_offers = best_offers(problem, cases, rates[None])[0], problem.choice_sets[0]
    first_offers = first_offers[first_offers >= 0]  # cheapest first
    cheapest = first_offers[problem.menu[:, first_offers].argmax(axis=1)]
    offers[np.arange(len(offers)), cheapest] += 1e-9  # for a group that the money does not reach
    return problem.set_shares((100 * problem.set_shares(offers)).round())
