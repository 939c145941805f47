"""Choose an arm, and learn from its outcome. Both `choose` and `simulate` run exactly this."""

import math

from bayesbandit._util.arrays import Floats
from bayesbandit._util.jit import kernel
from bayesbandit.bandits.costs import cost_adjustment
from bayesbandit.bandits.indices import highest_index
from bayesbandit.bandits.state import (
    BAYES_UCB,
    COMMIT,
    EPSILON_GREEDY,
    KL_UCB,
    KUBE,
    THOMPSON,
    UCB1,
    UNIFORM,
    State,
)
from bayesbandit.bandits.streams import beta_with, gamma_constant, pick, uniform

NO_ARM = -1
_cost_adjustment = kernel(cost_adjustment)


@kernel
def _normalise(log_weights: Floats, weights: Floats) -> None:
    """Fill `weights` with the same weights as chances that sum to 1."""
    largest, total = -math.inf, 0.0
    for component in range(len(weights)):
        largest = max(largest, log_weights[component])
    for component in range(len(weights)):
        weights[component] = math.exp(log_weights[component] - largest)
        total += weights[component]
    for component in range(len(weights)):
        weights[component] /= total


@kernel
def weigh(state: State, start: int, stop: int) -> tuple[int, float, bool]:
    """Set each arm's weight. Returns how many can be chosen, t, and whether one is untried."""
    rules = state.rules[0]
    free, wins = rules.budget - rules.committed, 0.0
    if rules.gamma > 0:
        for group in range(len(state.targets)):
            wins += state.group_wins[group]
    available, t, untried = 0, 1.0, False
    for arm in range(start, stop):
        record = state.arms[arm]
        t += record.seen + record.worth
        record.weight = record.payoff if record.cost <= free else 0.0
        if record.weight > 0:
            available += 1
            untried |= record.seen == 0
            if wins > 0:
                excess = state.group_wins[record.group] / wins - state.targets[record.group]
                record.weight /= _cost_adjustment(
                    rules.committed / rules.budget, excess, rules.gamma
                )
    return available, t, untried


@kernel
def _thompson(state: State, start: int, stop: int) -> int:
    component = pick(state.stream, state.weights)
    choice, best = start, -1.0
    for arm in range(start, stop):
        if state.arms[arm].weight > 0:
            score = state.arms[arm].saving + state.arms[arm].weight * beta_with(
                state.stream,
                state.alpha[arm, component],
                state.beta[arm, component],
                state.constants[arm, component, 0],
                state.constants[arm, component, 1],
            )
            if score > best:
                choice, best = arm, score
    return choice


@kernel
def _by_counts(state: State, start: int, stop: int, t: float, untried: bool) -> int:
    """The policies that look only at counts, and every index policy's first round."""
    rules = state.rules[0]
    exploring = rules.policy == UNIFORM or (
        rules.policy == COMMIT
        and t <= rules.explore_steps
        and rules.committed < rules.explore_spend
    )
    at_random = rules.policy == EPSILON_GREEDY and uniform(state.stream) < rules.epsilon
    bonus = 2 * math.log(t) if rules.policy in (UCB1, KUBE) else 0.0
    choice, best, ties = start, -math.inf, 0
    for arm in range(start, stop):
        record = state.arms[arm]
        if record.weight <= 0 or (untried and not exploring and record.seen > 0):
            continue
        if exploring or untried:
            score = -record.offered
        elif at_random:
            score = 0.0
        elif rules.policy == COMMIT:
            if math.isnan(record.frozen):
                record.frozen = record.wins / record.seen + 1e-12 * uniform(
                    state.stream
                )  # ties stay broken
            score = record.weight * record.frozen + record.saving
        else:
            index = record.wins / record.seen + math.sqrt(bonus / record.seen)
            score = record.weight * index + record.saving
        if score > best:
            choice, best, ties = arm, score, 1
        elif score == best:
            ties += 1
            if uniform(state.stream) * ties < 1:
                choice = arm
    return choice


@kernel
def choose(state: State, start: int, stop: int) -> int:
    """Choose among arms `start` to `stop` and hold its cost; NO_ARM if none is affordable."""
    rules = state.rules[0]
    available, t, untried = weigh(state, start, stop)
    if available == 0:
        return NO_ARM
    if rules.policy >= THOMPSON:
        arm = _thompson(state, start, stop)
    elif rules.policy == BAYES_UCB or (rules.policy == KL_UCB and not untried):
        arm = highest_index(state, start, stop, math.log(t))
    else:
        arm = _by_counts(state, start, stop, t, untried)
    state.arms[arm].offered += 1
    rules.committed += state.arms[arm].cost
    return arm


@kernel
def update(state: State, arm: int, success: bool) -> None:
    """Take in one outcome."""
    rules, record = state.rules[0], state.arms[arm]
    if record.seen == record.offered:  # an offer that the policy did not choose itself
        record.offered += 1
        rules.committed += record.cost
    record.seen += 1
    if success:
        record.wins += 1
        state.group_wins[record.group] += 1
        # A success may lift the index past its bound. A failure only lowers it.
        record.bound_start, record.bound_slope = 1.0, 0.0
    elif rules.on_completion:
        rules.committed -= record.cost
    if rules.policy >= BAYES_UCB:
        _update_posterior(state, arm, success)


@kernel
def _update_posterior(state: State, arm: int, success: bool) -> None:
    """`Prior.update` for one outcome and in place, which the simulator's speed depends on."""
    counts, components = state.alpha if success else state.beta, len(state.weights)
    if components > 1:
        for component in range(components):
            chance = counts[arm, component] / (
                state.alpha[arm, component] + state.beta[arm, component]
            )
            state.log_weights[component] += math.log(chance)
        _normalise(state.log_weights, state.weights)
    for component in range(components):
        counts[arm, component] += 1
        state.constants[arm, component, 0 if success else 1] = gamma_constant(
            counts[arm, component]
        )
