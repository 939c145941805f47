"""When do completes arrive? Learned from the study so far, to forecast those still to come."""

import math

import numpy as np

from bayesbandit.allocation.setting import History, Setting
from bayesbandit.numerics.jit import Floats, kernel

# Before any data: completes spread evenly over the window, and a fifth of all come after it,
# thinning out over a few weeks.
_WINDOW_PRIOR_WORTH = 4.0
_LATE_PRIOR_WORTH = 20.0
_LATE_PER_TIMELY = 0.25
_LATE_MEAN_DAYS = 14.0


@kernel
def share_arrived(setting: Setting, history: History, age: int) -> tuple[float, float]:
    """The share of timely completes that are in after so many days, and its standard deviation."""
    early, every = _WINDOW_PRIOR_WORTH * age / setting.window, _WINDOW_PRIOR_WORTH
    for batch in range(len(history.age)):
        if history.age[batch] >= setting.window:
            for lag in range(setting.window):
                every += history.lags[batch, lag]
                early += history.lags[batch, lag] * (lag < age)
    share = early / every
    return share, math.sqrt(share * (1 - share) / (every + 1))


@kernel
def late_arrivals(setting: Setting, history: History) -> tuple[Floats, Floats]:
    """Late completes per timely one that come on or after each lag: the mean and the variance.

    Each day has its own gamma-Poisson rate. A day that no batch has reached yet keeps the prior's
    shape, scaled to the days that have been seen. What rests on the prior is taken to be as
    uncertain as it is large, and to be wrong for all days alike.
    """
    days = history.lags.shape[1]
    mean, variance = np.zeros(days + 1), np.zeros(days + 1)
    if not setting.pay_late:
        return mean, variance
    shape, seen, exposed = np.zeros(days), np.zeros(days), np.zeros(days)
    keep = math.exp(-1 / _LATE_MEAN_DAYS)
    for lag in range(setting.window, days):
        shape[lag] = (
            shape[lag - 1] * keep if lag > setting.window else _LATE_PER_TIMELY * (1 - keep)
        )
    found = foreseen = _LATE_PRIOR_WORTH * _LATE_PER_TIMELY
    for batch in range(len(history.age)):
        timely = history.timely[batch].sum()
        for lag in range(setting.window, min(history.age[batch], days)):
            seen[lag] += history.lags[batch, lag]
            exposed[lag] += timely
            found, foreseen = found + history.lags[batch, lag], foreseen + timely * shape[lag]
    guessed = counted = 0.0
    for lag in range(days - 1, -1, -1):
        worth = _LATE_PRIOR_WORTH + exposed[lag]
        guess = _LATE_PRIOR_WORTH * shape[lag] * found / foreseen / worth
        guessed, counted = guessed + guess, counted + seen[lag] / worth**2
        mean[lag], variance[lag] = mean[lag + 1] + guess + seen[lag] / worth, guessed**2 + counted
    return mean, variance
