"""Field a design on possible waves, through the same decision that real batches get."""

import math
from typing import NamedTuple

import numpy as np

from bayesbandit.allocation.decide import decide
from bayesbandit.allocation.setting import LATE_DAYS, History, Setting
from bayesbandit.allocation.solver import hulls_of, solve
from bayesbandit.numerics.jit import Floats, kernel
from bayesbandit.numerics.streams import Stream, uniform


class World(NamedTuple):
    """What a design is fielded in, besides the rates."""

    cases: Floats  # (group,)
    days_between_batches: int
    late_share: float  # of completes, those that come after the window


class Fielded(NamedTuple):
    """A whole study."""

    offers: Floats  # (batch, group, amount)
    completes: Floats
    probabilities: Floats


@kernel
def _lag(setting: Setting, world: World, stream: Stream) -> int:
    """Days until a complete. Nine in ten would come within a window, most of them early."""
    days = -math.log(1 - uniform(stream))
    if uniform(stream) < world.late_share:
        return setting.window + min(int(days * setting.window), LATE_DAYS - 1)
    return min(int(days * setting.window / math.log(10)), setting.window - 1)


@kernel
def field_wave(setting: Setting, world: World, rates: Floats, stream: Stream) -> Fielded:
    """One study at rates (batch, group, amount). Outcomes are recorded before each batch."""
    _, groups, amounts = shape = rates.shape
    out = Fielded(np.zeros(shape), np.zeros(shape), np.zeros(shape))
    timely, late, nobody = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    age = np.zeros(setting.batches, np.int64)
    lags = np.zeros((setting.batches, setting.window + LATE_DAYS))
    coming = np.empty((int(world.cases.sum()), 4), np.int32)  # batch, group, amount, lag
    uninvited, count, risk_taken = world.cases.copy(), 0, 0.0
    for now in range(setting.batches):
        for batch in range(now):
            age[batch] += world.days_between_batches
        for place in range(count - 1, -1, -1):
            batch, group, amount, lag = coming[place]
            if lag <= age[batch]:
                (timely if lag < setting.window else late)[batch, group, amount] += 1
                lags[batch, lag] += 1
                count -= 1
                for column in range(4):
                    coming[place, column] = coming[count, column]
        history = History(
            uninvited,
            out.offers[:now],
            nobody[:now],
            timely[:now],
            late[:now],
            age[:now],
            lags[:now],
            risk_taken,
        )
        decision = decide(setting, history, stream)
        risk_taken += decision.risk
        for group in range(groups):
            for amount in range(amounts):
                out.offers[now, group, amount] = decision.offers[group, amount]
                out.probabilities[now, group, amount] = decision.probabilities[group, amount]
                uninvited[group] -= decision.offers[group, amount]
                for _ in range(int(decision.offers[group, amount])):
                    if uniform(stream) < rates[now, group, amount]:
                        lag = _lag(setting, world, stream)
                        if lag < setting.window or setting.pay_late:
                            out.completes[now, group, amount] += 1
                            coming[count, 0], coming[count, 1] = now, group
                            coming[count, 2], coming[count, 3] = amount, lag
                            count += 1
    return out


def best_offers(setting: Setting, cases: Floats, rates: Floats) -> Floats:
    """The invitations (group, amount) that are best in expectation when the rates are known."""
    return solve(setting, hulls_of(setting, rates[None]), cases, 0 * cases, setting.budget)
