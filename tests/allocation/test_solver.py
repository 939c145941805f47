import numpy as np
import pytest
from scipy.optimize import minimize

from bayesbandit.allocation.problem import problem_of
from bayesbandit.allocation.solver import hulls_of, solve
from bayesbandit.beliefs.matching import flat_prior
from bayesbandit.money import MONEY_UNIT
from tests.helpers import study


@pytest.mark.parametrize("seed", range(30))
def test_no_general_solver_does_better(seed):
    rng = np.random.default_rng(seed)
    shares, floor = rng.dirichlet([5] * 3), rng.choice([0, 0.05])
    design = study(
        amounts=[0, 2, 5, 20],
        payment=rng.choice(["prepaid", "promised"]),
        contact_cost=rng.choice([0, 1]),
        completion_fee=rng.choice([0, 0.5]),
        probability_floor=floor,
        groups={name: {"target_share": share} for name, share in zip("abc", shares, strict=True)},
    )
    problem, rates = problem_of(design, flat_prior(design)), rng.uniform(0.03, 0.7, (3, 4))
    cases, in_hand, money = rng.uniform(50, 300, 3), rng.uniform(1, 30, 3), rng.uniform(200, 4000)
    cost = (problem.per_invitation + rates * problem.per_complete) / MONEY_UNIT

    def variance(plan):
        return 100 * (shares**2 / (in_hand + (plan.reshape(3, 4) * rates).sum(axis=1))).sum()

    def slack(plan):
        plan = plan.reshape(3, 4)
        invited = plan.sum(axis=1)
        return np.hstack(
            [
                money - (plan * cost).sum(),
                cases - invited,
                (plan - floor * invited[:, None]).ravel(),
            ]
        )

    ours, _ = solve(
        hulls_of(problem, problem.floor, rates[None]), cases, in_hand, money * MONEY_UNIT
    )
    limits = {"type": "ineq", "fun": lambda x: slack(100 * x) / 100}
    theirs = minimize(
        lambda x: variance(100 * x),
        np.full(12, 0.01),
        method="SLSQP",
        constraints=limits,
        tol=1e-12,
        options={"maxiter": 999},
    )
    assert slack(ours).min() > -1e-5
    assert variance(ours) == pytest.approx(theirs.fun, rel=1e-5)
