from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from bayesbandit._util.money import MONEY_UNIT
from bayesbandit.allocation.optimise.solver import Hulls
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.state import DecisionState
from bayesbandit.priors.matching import flat_prior
from tests.helpers import study


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(
    "protocol",
    [
        {},
        {"release": [1]},
        {"follow_up": {"amounts": [5, 20], "contact_cost": 0.3}},
        {"release": [0.5, 0.5], "follow_up": {"amounts": [0, 30], "contact_cost": 0.3}},
    ],
)
def test_no_general_solver_does_better(seed, protocol):
    rng = np.random.default_rng(seed)
    shares, floor = rng.dirichlet([5] * 3), rng.choice([0, 0.05])
    design = study(
        amounts=[0, 2, 5, 20],
        payment=rng.choice(["prepaid", "promised"]),
        contact_cost=rng.choice([0, 1]),
        completion_fee=rng.choice([0, 0.5]),
        probability_floor=floor,
        pay_late=False,
        groups={name: {"target_share": share} for name, share in zip("abc", shares, strict=True)},
        **protocol,
    )
    problem, first = Problem.from_study(design, flat_prior(design)), design.follows < 0
    rates, cases = rng.uniform(0.03, 0.7, (3, len(first))), rng.uniform(50, 300, 3)
    in_hand, cost = rng.uniform(1, 30, 3), problem.per_invitation + rates * problem.per_complete
    cost = cost / MONEY_UNIT
    money = rng.uniform(200, 4000)
    if design.release:  # enough to invite them all at equal chances
        money += 1.5 * cases @ cost[:, first].mean(axis=1)
    # Everyone who stays silent can get a follow-up, and that floor must be paid for too.
    money += (
        bool(design.release and design.follow_up) * floor * cases @ cost[:, ~first].sum(axis=1) / 2
    )

    def variance(plan):
        return 100 * (shares**2 / (in_hand + (plan.reshape(3, -1) * rates).sum(axis=1))).sum()

    def slack(plan):
        plan = plan.reshape(3, -1)
        invited, silent = plan[:, first].sum(axis=1), plan[:, first] * (1 - rates[:, first])
        followed = plan @ (design.follows[:, None] == np.arange(4))
        could_get = np.where(first, invited[:, None], silent[:, design.follows])
        return np.hstack(
            [
                money - (plan * cost).sum(),
                cases - invited,
                invited - (cases - 1e-6) * bool(design.release),
                (silent - followed).ravel(),
                (plan - floor * could_get).ravel(),
            ]
        )

    supply = DecisionState.from_history(problem, problem.before_any_batch(cases)).supply
    hulls = Hulls(replace(supply, in_hand=in_hand[None]), problem.floor, rates[None, None])
    ours = hulls.solve(shares, np.array([money * MONEY_UNIT]))[0].sum(axis=(0, 1))
    theirs = minimize(
        lambda x: variance(100 * x),
        np.full(rates.size, 0.01),
        method="SLSQP",
        constraints={"type": "ineq", "fun": lambda x: slack(100 * x) / 100},
        tol=1e-12,
        options={"maxiter": 999},
    )
    assert slack(ours).min() > -1e-5
    assert variance(ours) == pytest.approx(theirs.fun, rel=1e-5)
