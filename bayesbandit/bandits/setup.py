"""Check a policy's settings and build its starting state."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesbandit._util.arrays import Floats
from bayesbandit._util.checks import number, whole_number
from bayesbandit._util.errors import InputError, argument, worded
from bayesbandit._util.money import MONEY_UNIT
from bayesbandit._util.names import position
from bayesbandit.bandits import state as layout
from bayesbandit.bandits.costs import GAMMA
from bayesbandit.bandits.state import State
from bayesbandit.bandits.streams import Stream, gamma_constant
from bayesbandit.priors.prior import Prior
from bayesbandit.study.offers import PAYMENTS

MAX_ARMS = 100_000


class Algorithm(NamedTuple):
    """A policy's number in compiled code, and whether it divides its index by the cost."""

    code: int
    per_cost: bool = False

    @property
    def bayesian(self) -> bool:
        return self.code >= layout.BAYES_UCB


POLICIES = {
    "uniform": Algorithm(layout.UNIFORM),
    "greedy": Algorithm(layout.GREEDY),
    "epsilon-greedy": Algorithm(layout.EPSILON_GREEDY),
    "explore-then-commit": Algorithm(layout.COMMIT),
    "ucb1": Algorithm(layout.UCB1),
    "kl-ucb": Algorithm(layout.KL_UCB),
    "bayes-ucb": Algorithm(layout.BAYES_UCB),
    "thompson": Algorithm(layout.THOMPSON),
    "kube": Algorithm(layout.KUBE, per_cost=True),
    "budgeted-thompson": Algorithm(layout.BUDGETED_THOMPSON, per_cost=True),
}


def find_algorithm(name: str) -> Algorithm:
    return list(POLICIES.values())[position(name, list(POLICIES), "policy")]


def payoffs(
    name: str, prior: Prior, value: float | None, has_amounts: bool, is_prepaid: bool
) -> tuple[Floats, Floats]:
    """For each amount: what a complete is worth to the policy, and what an offer saves by itself.

    An offer nets rate × the first + the second, apart from a constant that keeps that above zero.
    """
    amounts = np.array(prior.amounts, float)
    if find_algorithm(name).per_cost:
        if value is not None:
            raise InputError(f"{name} maximises completes per cost, so it takes no value.")
    elif value is None and has_amounts and find_algorithm(name).code != layout.UNIFORM:
        raise InputError(
            "Maximising response alone just pays everyone the most. Say what a complete is worth "
            f"with {argument('value')}, or pass {worded('value=math.inf', '--value inf')} if "
            "response is all that matters."
        )
    if value is None or value == math.inf:
        return np.ones(len(amounts)), 0 * amounts
    if not has_amounts:
        raise InputError("A value is weighed against amounts; give a prior or a list of amounts.")
    net = number(value, argument("value")) - amounts
    if (net <= 0).all():
        raise InputError(f"A complete worth {value:g} is worth no more than any of the amounts.")
    if is_prepaid:
        return (net + amounts) * (net > 0), amounts.max() - amounts
    return np.maximum(net, 0), 0 * amounts


def starting_state(
    name: str,
    prior: Prior,
    stream: Stream,
    *,
    has_amounts: bool,
    value: float | None = None,
    costs: ArrayLike | None = None,
    budget: float | None = None,
    payment: str | None = None,
    targets: Mapping[str, float] | None = None,
    gamma: float | None = None,
    epsilon: float = 0.1,
    explore: int | None = None,
    horizon: int | None = None,
) -> State:
    """A policy's state before its first offer. The settings are those of `Policy`."""
    algorithm, shape = find_algorithm(name), prior.alpha.shape[1:]
    if prior.offers:
        raise InputError("A stepwise policy takes a prior about amounts, not about named offers.")
    if prior.worth.any() and not algorithm.bayesian:
        raise InputError(f"{name} is not Bayesian, so it cannot use a warm start.")
    if costs is None and has_amounts:
        costs = prior.amounts
    if costs is None and (budget is not None or algorithm.per_cost):
        raise InputError(f"{name} {'under a budget ' * (budget is not None)}needs each arm's cost.")
    cost = np.round(_cost_table(0 if costs is None else costs, shape) * MONEY_UNIT)
    if algorithm.per_cost and not cost.all():
        raise InputError(f"{name} divides by cost, so no cost can be zero. Add the contact cost.")
    if targets is not None and (budget is None or not algorithm.per_cost):
        raise InputError(
            "Targets adjust costs, so they need kube or budgeted-thompson and a budget."
        )
    if gamma is not None and targets is None:
        raise InputError(f"{argument('gamma')} does nothing without {argument('targets')}.")
    on_completion = position(payment or prior.timing or "prepaid", PAYMENTS, "payment")

    arms = np.zeros(cost.size, layout.ARM)
    arms["group"] = np.repeat(np.arange(shape[0]), shape[1])
    arms["cost"], arms["worth"] = cost.ravel(), prior.worth.ravel()
    divisor = cost if algorithm.per_cost else np.ones(shape)
    payoff, saving = payoffs(name, prior, value, has_amounts, not on_completion)
    arms["payoff"], arms["saving"] = (payoff / divisor).ravel(), np.tile(saving, shape[0])
    arms["frozen"], arms["bound_start"] = np.nan, 1
    alpha, beta = (t.reshape(len(t), -1).T.copy() for t in (prior.alpha, prior.beta))

    rules = np.zeros(1, layout.RULES)
    rules["policy"], rules["epsilon"] = algorithm.code, number(epsilon, argument("epsilon"), 0, 1)
    limit = np.inf if budget is None else number(budget, argument("budget"), 0, 9e9)
    rules["budget"] = np.round(limit * MONEY_UNIT)
    rules["on_completion"] = on_completion
    if targets is not None:
        rules["gamma"] = number(GAMMA if gamma is None else gamma, argument("gamma"), 0, 100)
    rules["concave"] = len(prior.weights) == 1 and min(alpha.min(), beta.min()) >= 1
    if explore is not None:
        rules["explore_steps"] = whole_number(explore, argument("explore"))
        rules["explore_spend"] = np.inf
    elif algorithm.code == layout.COMMIT and horizon is None and budget is None:
        raise InputError(
            f"{name} needs {argument('explore')}, the number of steps before it commits."
        )
    else:
        rules["explore_steps"] = np.inf if horizon is None else horizon // 2
        rules["explore_spend"] = rules["budget"] / 2
    return State(
        rules=rules,
        arms=arms,
        weights=prior.weights.copy(),
        log_weights=np.log(np.maximum(prior.weights, 1e-300)),
        alpha=alpha,
        beta=beta,
        constants=np.vectorize(gamma_constant)(np.stack([alpha, beta], axis=-1)),
        targets=_target_shares(targets, prior.groups),
        group_wins=np.zeros(shape[0]),
        stream=stream,
    )


def _cost_table(costs: ArrayLike, shape: tuple[int, ...]) -> Floats:
    table = np.vectorize(lambda cost: number(cost, "A cost", 0, 9e9), otypes=[float])(costs)
    if table.shape not in ((), shape, shape[1:]):
        raise InputError(f"Give one cost per arm: {shape[1]}, not {table.size}.")
    return np.broadcast_to(table, shape)


def _target_shares(targets: Mapping[str, float] | None, groups: Sequence[str]) -> Floats:
    shares = np.zeros(len(groups))
    for group, share in (targets or {}).items():
        shares[position(group, groups, "group")] = number(share, "A target share", 0, 1)
    if targets is not None and (not shares.all() or abs(shares.sum() - 1) > 1e-6):
        raise InputError("Give every group a target share above zero; they must sum to 1.")
    return shares
