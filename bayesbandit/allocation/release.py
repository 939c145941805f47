"""Can the budget pay for the cases that `release` will invite, whatever they cost?"""

import math
from bisect import bisect_left

from bayesbandit._util.display import chance_text
from bayesbandit._util.money import MONEY_UNIT
from bayesbandit.allocation.history import History
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.risk import risk_of
from bayesbandit.allocation.situation import situation_of
from bayesbandit.allocation.supply import all_offers, cheapest_offers, least_plan, most_cost_of


def shortfall(problem: Problem, history: History) -> str | None:
    """Why the budget does not cover them at the cheapest offer; None if it does."""
    if len(history.age) >= len(problem.release):
        return None
    now = situation_of(problem, history)
    bound = all_offers(least_plan(problem, now.supply))
    batch = cheapest_offers(problem, now.supply, now.supply.released_now * history.uninvited)
    allowed = max(problem.risk - history.risk_taken, 0.0)

    def risk_with(extra: int) -> float:
        richer = problem._replace(budget=problem.budget + extra * MONEY_UNIT)
        return risk_of(richer, now, batch, problem.release_margin)

    if not bound.any() or risk_with(0) <= allowed:
        return None
    margins = problem.release_margin * len(problem.release)
    at_most = most_cost_of(problem, bound) + margins + now.outlook.liability.at_most
    plenty = math.ceil((at_most + now.outlook.liability.spent) / MONEY_UNIT)
    extra = bisect_left(range(plenty + 1), True, key=lambda extra: risk_with(extra) <= allowed)
    how = "the budget would be passed"
    if problem.risk and problem.per_complete.any():
        how = f"the chance of passing the budget would be {chance_text(risk_with(0))}"
    elif problem.per_complete.any():
        how = "the budget could be passed"
    return (
        f"release invites {bound.sum():,.0f} more cases whatever they cost, and even at the "
        f"cheapest offer {how}. Add {extra:,} to the budget, release fewer cases, or put a "
        "cheaper offer on the menu."
    )
