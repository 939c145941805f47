"""Turn expected counts into whole numbers, without bias and without wasting money.

Each row shares a whole number of households among some options, which stand in order of cost. A
random point between 0 and 1 decides which way each count is rounded, so each option gets exactly
its share on average. If the rows drew their points apart, all might round toward dear options at
once, and money would have to be held against that. So they draw in pairs that cancel (the pivotal
method of Deville and Tillé 1998), and the whole strays from its planned cost by no more than one
row can. Counts are (study, row, option), and costs (row, option).
"""

from typing import Any

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.jit import kernel
from bayesbandit.allocation.stacked import ratio

WHOLE = 1e-9  # this close to a whole number is whole


def rounding_margin(counts: Floats, costs: Floats) -> Floats:
    """The most that `rounded` can add to the cost of some counts."""
    points, savings = _turning_points(counts), np.diff(costs)
    in_one_row = np.einsum("srk,rk->sr", (points < 1).astype(float), savings).max(axis=1, initial=0)
    return np.asarray(np.minimum(in_one_row, np.einsum("srk,rk->s", 1 - points, savings)))


def rounded(counts: Floats, costs: Floats, rng: np.random.Generator) -> Floats:
    """Whole counts with the same totals by row."""
    points = _turning_points(counts)
    # A row is asked, at each of its turning points in turn: does your draw stop before this one?
    order = points.argsort(axis=2)
    rising = np.take_along_axis(points, order, axis=2)
    savings = np.take_along_axis(np.diff(costs)[None], order, axis=2)
    edges = np.pad(rising, [(0, 0), (0, 0), (1, 0)])
    stops = np.where(rising < 1, ratio(np.diff(edges), 1 - edges[..., :-1]), np.nan)
    # What going on would save, on average.
    stakes = ratio((savings * (1 - rising))[..., ::-1].cumsum(axis=2)[..., ::-1], 1 - rising)
    passed = np.zeros(counts.shape[:2], np.int64)
    draws = rng.random((len(counts), (rising < 1).sum(axis=(1, 2)).max()))
    _pivot(np.ascontiguousarray(stops), np.ascontiguousarray(stakes), draws, passed)

    so_far = np.floor(counts.cumsum(axis=2) + WHOLE)
    so_far[..., -1] = counts.sum(axis=2).round()  # in huge rows, errors can pass WHOLE
    so_far[..., :-1] += points <= np.take_along_axis(edges, passed[..., None], axis=2)
    return np.diff(so_far, prepend=0)


def _turning_points(counts: Floats) -> Floats:
    """For all options but the last: a draw past this moves one unit down to it. 1 is never."""
    so_far = counts[..., :-1].cumsum(axis=2)
    fraction = so_far - np.floor(so_far + WHOLE)
    return np.where(fraction > WHOLE, 1 - fraction, 1.0)


@kernel
def _pivot(stops: Any, stakes: Any, draws: Any, passed: Any) -> None:
    """Count the turning points that each row passes. `stops` is NaN past a row's last one.

    Two open questions trade chance between them, at no expected cost, until one is settled. The
    other is held over, to meet the next question of that row or of a new one.
    """
    rows, questions = stops.shape[1], stops.shape[2]
    for s in range(len(stops)):
        held = row = -1
        fresh = used = 0
        while True:
            if row < 0 and fresh < rows:
                row, fresh = fresh, fresh + 1
            elif row < 0 and held < 0:
                break
            if row >= 0 and (passed[s, row] == questions or not stops[s, row, passed[s, row]] >= 0):
                row = -1
                continue
            if row >= 0 and held < 0:
                held, row = row, -1
                continue

            alone = row < 0 or stakes[s, held, passed[s, held]] == 0
            first = (s, held, passed[s, held]) if alone else (s, row, passed[s, row])
            if alone or stakes[first] == 0:
                stops[first] = draws[s, used] < stops[first]
            else:
                second = (s, held, passed[s, held])
                up = min((1 - stops[first]) * stakes[first], stops[second] * stakes[second])
                down = min(stops[first] * stakes[first], (1 - stops[second]) * stakes[second])
                moved = up if draws[s, used] * (up + down) < down else -down
                stops[first] += moved / stakes[first]
                stops[second] -= moved / stakes[second]
            used += 1

            # A settled row has stopped, or goes on to its next question as the newcomer.
            if alone or WHOLE <= stops[first] <= 1 - WHOLE:
                held, row = row, held
            if stops[s, row, passed[s, row]] > 0.5:
                row = -1
            else:
                passed[s, row] += 1
