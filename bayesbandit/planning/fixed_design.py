"""The best design that never adapts, so that adapting is credited only with what it adds."""

import numpy as np

from bayesbandit.allocation.problem import Problem
from bayesbandit.numerics.jit import Floats
from bayesbandit.planning.designs import FIXED, Design, with_chances
from bayesbandit.planning.fielding import best_offers
from bayesbandit.planning.rehearsal import Rehearsal, Runs
from bayesbandit.study.study import Study

# The best mix at the expected rates need not be the best on average: some money is held back for
# risk, and a wave that responds poorly leaves some over. So mixes for other sums are tried too.
_BUDGET_SHARES = (0.6, 0.75, 0.87, 0.94, 1.0, 1.15)
_SCREENING_WAVES = 100
_GROUPS_NAMED = 8


def best_fixed(
    study: Study,
    problem: Problem,
    rates: Floats,
    rehearsal: Rehearsal,
    flat_runs: list[tuple[Problem, Runs]],
) -> tuple[Design, Runs]:
    """Each group gets one offer or a mix of two, the same in every batch. A flat one may win."""
    free = problem._replace(floor=np.zeros(problem.floor.shape))
    mixes = [
        _chances(free._replace(budget=share * free.budget), rehearsal.cases, rates)
        for share in _BUDGET_SHARES
    ]
    candidates = [with_chances(problem, mix) for mix in np.unique(mixes, axis=0)]
    screening = rehearsal.first(_SCREENING_WAVES)
    mixed = max(candidates, key=lambda each: screening.run(each, "fixed").merit.mean())
    finalists = [*flat_runs, (mixed, rehearsal.run(mixed, "fixed"))]
    best, runs = max(finalists, key=lambda finalist: finalist[1].merit.mean())
    return Design(best, _description(study, best.floor), FIXED), runs


def _chances(problem: Problem, cases: Floats, rates: Floats) -> Floats:
    """The shares of the best offers at known rates, in whole percents."""
    offers = best_offers(problem, cases, rates)
    cheapest = problem.cheapest_first[problem.menu[:, problem.cheapest_first].argmax(axis=1)]
    offers[np.arange(len(offers)), cheapest] += 1e-9  # for a group that the money does not reach
    percents = (100 * offers / offers.sum(axis=1, keepdims=True)).round()
    return np.asarray(percents / percents.sum(axis=1, keepdims=True))


def _description(study: Study, chances: Floats) -> str:
    def mix(row: Floats) -> str:
        names = [study.menu[offer].name for offer in np.flatnonzero(row)]
        names = [f"“{name}”" if study.offers else name for name in names]
        if len(names) == 1:
            return names[0]
        return " and ".join(
            f"{name} to {p:.0%}" for name, p in zip(names, row[row > 0], strict=True)
        )

    groups = "; ".join(
        f"{name}: {mix(row)}" for name, row in zip(study.groups, chances, strict=True)
    )
    return "fixed offers by group" + (f" ({groups})" if len(chances) <= _GROUPS_NAMED else "")
