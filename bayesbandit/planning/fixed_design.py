"""The best designs that never adapt, so that adapting is credited only with what it adds."""

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.problem import Problem
from bayesbandit.planning.advice import NEGLIGIBLE
from bayesbandit.planning.designs import (
    Design,
    fixed_design,
    flat_designs,
    release_shortfall,
    within_pools,
)
from bayesbandit.planning.oracle import best_offers
from bayesbandit.planning.rehearsal import Rehearsal, Runs
from bayesbandit.study.study import Study

# The best mix at the expected rates need not be the best on average: some money is held back for
# risk, and a wave that responds poorly leaves some over. So mixes for other sums are tried too.
_BUDGET_SHARES = (0.6, 0.75, 0.87, 0.94, 1.0, 1.15)
_SCREENING_WAVES = 100


def best_flat(study: Study, problem: Problem, place: int, rehearsal: Rehearsal) -> Design:
    """One offer on the menu for everyone, with whichever one follow-up suits it best."""
    designs, screening = flat_designs(study, problem, place), rehearsal.first(_SCREENING_WAVES)
    if len(designs) == 1:
        return designs[0]
    return max(designs, key=lambda each: screening.run(each.problem, "flat offers").merit.mean())


def best_fixed(
    study: Study,
    problem: Problem,
    rates: Floats,
    rehearsal: Rehearsal,
    flat_runs: list[tuple[Problem, Runs]],
) -> tuple[Design, Runs] | None:
    """Each group gets one offer or a mix of two, the same in every batch. A flat one may win."""
    free = problem._replace(floor=np.zeros(problem.floor.shape))
    mixes = [
        _chances(free._replace(budget=share * free.budget), rehearsal.cases, rates)
        for share in _BUDGET_SHARES
    ]
    candidates = [fixed_design(study, problem, mix) for mix in np.unique(mixes, axis=0)]
    candidates = [own for own in candidates if not release_shortfall(own.problem, rehearsal.cases)]
    screening = rehearsal.first(_SCREENING_WAVES)
    finalists = [(fixed_design(study, problem, flat.floor), runs) for flat, runs in flat_runs]
    if candidates:
        mixed = max(candidates, key=lambda own: screening.run(own.problem, "fixed").merit.mean())
        finalists.append(_alike_if_as_good(study, problem, mixed, rehearsal))
    return max(finalists, key=lambda finalist: finalist[1].merit.mean(), default=None)


def _alike_if_as_good(
    study: Study, problem: Problem, tailored: Design, rehearsal: Rehearsal
) -> tuple[Design, Runs]:
    """One mix for all groups, unless treating them differently gains something.

    Groups that the prior takes to be alike would otherwise get different offers by mere noise.
    """
    runs = rehearsal.run(tailored.problem, "fixed")
    shares = within_pools(problem, problem.menu * runs.offers.sum(axis=0))
    mix = within_pools(problem, (20 * shares).round())  # in steps of 5%
    if len(mix) == 1 or not mix[:, : problem.first_offers].any(axis=1).all():
        return tailored, runs
    alike = fixed_design(study, problem, mix)
    if release_shortfall(alike.problem, rehearsal.cases):
        return tailored, runs
    its_runs = rehearsal.run(alike.problem, "fixed")
    as_good = its_runs.merit.mean() >= (1 - NEGLIGIBLE) * runs.merit.mean()
    return (alike, its_runs) if as_good else (tailored, runs)


def _chances(problem: Problem, cases: Floats, rates: Floats) -> Floats:
    """The shares of the best offers at known rates, in whole percents."""
    offers, first_offers = best_offers(problem, cases, rates[None])[0], problem.pools[0]
    first_offers = first_offers[first_offers >= 0]  # cheapest first
    cheapest = first_offers[problem.menu[:, first_offers].argmax(axis=1)]
    offers[np.arange(len(offers)), cheapest] += 1e-9  # for a group that the money does not reach
    return within_pools(problem, (100 * within_pools(problem, offers)).round())
