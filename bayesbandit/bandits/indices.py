"""Find the arm with the highest KL-UCB or Bayes-UCB index while computing few of them.

Either index is the rate x at which a rising function reaches log t: n × KL(mean, x) for one,
−log P(rate > x) for the other. So one evaluation tells whether an index is above a given x.
Where the function is convex, that evaluation also yields a tangent which bounds the index from
above at every later t, and rules most arms out at no cost.
"""

import math

from bayesbandit._util.jit import kernel
from bayesbandit.bandits.special import neg_log_survival, newton_step
from bayesbandit.bandits.state import KL_UCB, State
from bayesbandit.bandits.streams import uniform

_TIE = 1e-12
_MARGIN = 1e-7  # shortcuts are taken only when rounding could not change the answer


@kernel
def _divergence(state: State, arm: int, x: float) -> tuple[float, float]:
    rules, record = state.rules[0], state.arms[arm]
    if rules.policy == KL_UCB:
        wins, losses, expected = record.wins, record.seen - record.wins, record.seen * x
        if expected <= wins:
            return 0.0, 0.0
        value = losses * math.log(losses / (record.seen - expected))
        if wins > 0:
            value += wins * math.log(wins / expected)
        slope = (expected - wins) / (x * (1 - x))
    else:
        value, slope = neg_log_survival(state.weights, state.alpha[arm], state.beta[arm], x)
    if rules.concave and slope > 1e-3:
        record.bound_slope = 1 / slope
        record.bound_start = x - value * record.bound_slope
    return value, slope


@kernel
def _ceiling(state: State, arm: int, level: float) -> float:
    bound: float = state.arms[arm].bound_start + state.arms[arm].bound_slope * level
    return min(bound, 1.0)


@kernel
def arm_index(state: State, arm: int, level: float) -> float:
    """An arm's exact index when log t is `level`."""
    record = state.arms[arm]
    mean: float = (record.wins + 0.5) / (record.seen + 1)
    low = 0.0
    if state.rules[0].policy == KL_UCB:
        low = record.wins / record.seen
        if low == 1:
            return 1.0
    if level <= 0:
        return low
    guess = (
        mean
        + math.sqrt(2 * level * mean * (1 - mean) / (record.seen + 1))
        + level / (record.seen + 3)
    )
    x, high, found = min(_ceiling(state, arm, level), guess, 0.1 * mean + 0.9), 1.0, False
    if x <= low:
        x = (low + 1) / 2
    while not found:
        value, slope = _divergence(state, arm, x)
        x, low, high, found = newton_step(x, value - level, slope, low, high)
    return x


@kernel
def highest_index(state: State, start: int, stop: int, level: float) -> int:
    """The arm with the highest weight × index + saving, with ties broken at random."""
    arms = state.arms
    leader, first, second = start, -1.0, 0.0
    for arm in range(start, stop):
        if arms[arm].weight > 0:
            ceiling = arms[arm].weight * _ceiling(state, arm, level) + arms[arm].saving
            second = max(second, min(first, ceiling))
            if ceiling > first:
                leader, first = arm, ceiling
    x = (second * (1 + _MARGIN) - arms[leader].saving) / arms[leader].weight
    if 0 < x < 1 and second < first and _divergence(state, leader, x)[0] < level - _MARGIN:
        return leader

    choice, ties = leader, 1
    best = arms[leader].weight * arm_index(state, leader, level) + arms[leader].saving
    for arm in range(start, stop):
        if arm == leader or arms[arm].weight <= 0:
            continue
        x = (best * (1 - _MARGIN) - arms[arm].saving) / arms[arm].weight
        if _ceiling(state, arm, level) < x:
            continue
        if 0 < x < 1 and _divergence(state, arm, x)[0] > level + _MARGIN:
            continue
        score = arms[arm].weight * arm_index(state, arm, level) + arms[arm].saving
        if score > best * (1 + _TIE):
            choice, best, ties = arm, score, 1
        elif score >= best * (1 - _TIE):
            ties += 1
            if uniform(state.stream) * ties < 1:
                choice = arm
    return choice
