"""Turn expected counts into whole numbers, without bias and without wasting money.

Each row, a pool or a household, shares a whole number of cases among some options, which stand in
order of cost. A random point between 0 and 1 decides which way each count is rounded, so each
option gets exactly its share on average. If the rows drew their points apart, all might round
toward dear options at once, and money would have to be held against that. So they draw in pairs
that cancel (the pivotal method of Deville and Tillé 1998), and the whole strays from its planned
cost by no more than one row can.
"""

import math

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.jit import hot, kernel
from bayesbandit.bandits.streams import Stream, uniform

WHOLE = 1e-9  # this close to a whole number is whole


@kernel
def most_that_rounding_adds(counts: Floats, costs: Floats) -> float:
    """To the cost of some counts. Both tables are (row, option)."""
    points, in_one_row, in_all = _turning_points(counts), 0.0, 0.0
    for row in range(len(counts)):
        whole_range = 0.0
        for step in range(points.shape[1]):
            saving = costs[row, step + 1] - costs[row, step]
            whole_range += saving * (points[row, step] < 1)
            in_all += saving * (1 - points[row, step])
        in_one_row = max(in_one_row, whole_range)
    return min(in_one_row, in_all)


@kernel
def rounded(counts: Floats, costs: Floats, stream: Stream) -> Floats:
    """Whole counts (row, option)."""
    points = _turning_points(counts)
    drawn, whole = _draw_points(points, costs, stream), np.zeros(counts.shape)
    for row in range(len(counts)):
        planned_so_far, dealt = 0.0, 0
        for step in range(counts.shape[1]):
            planned_so_far += counts[row, step]
            due = math.floor(planned_so_far + WHOLE)
            due += step < points.shape[1] and points[row, step] <= drawn[row]
            whole[row, step], dealt = due - dealt, due
    return whole


@kernel
def _turning_points(counts: Floats) -> Floats:
    """(row, step): a point at or past this moves one case down to that option. 1 is never."""
    points = np.ones((len(counts), counts.shape[1] - 1))
    for row in range(len(counts)):
        planned_so_far = 0.0
        for step in range(points.shape[1]):
            planned_so_far += counts[row, step]
            fraction = planned_so_far - math.floor(planned_so_far + WHOLE)
            if fraction > WHOLE:
                points[row, step] = 1 - fraction
    return points


@kernel
def _draw_points(points: Floats, costs: Floats, stream: Stream) -> Floats:
    """For each row, the last turning point that its uniform draw has passed, or 0.

    A row is asked again and again: does the draw stop before your next turning point? Two open
    questions trade chance between them, at no expected cost, until one of them is settled.
    """
    rows = len(points)
    passed = np.zeros(rows)
    chance, stake = np.zeros(rows), np.zeros(rows)  # of stopping, and what that would cost
    pair, next_row = np.full(2, -1), 0  # the rows with an open question
    while True:
        for side in range(2):
            while pair[side] < 0 and next_row < rows:
                if _ask(points, costs, passed, chance, stake, next_row):
                    pair[side] = next_row
                next_row += 1
        first, second = max(pair[0], pair[1]), min(pair[0], pair[1])
        if first < 0:
            return passed
        if second < 0 or stake[first] == 0:
            chance[first] = uniform(stream) < chance[first]
        elif stake[second] == 0:
            chance[second] = uniform(stream) < chance[second]
        else:
            up = min((1 - chance[first]) * stake[first], chance[second] * stake[second])
            down = min(chance[first] * stake[first], (1 - chance[second]) * stake[second])
            moved = up if uniform(stream) * (up + down) < down else -down
            chance[first] += moved / stake[first]
            chance[second] -= moved / stake[second]
        for side, row in enumerate(pair):
            if row >= 0 and chance[row] > 1 - WHOLE:
                pair[side] = -1
            elif row >= 0 and chance[row] < WHOLE:
                passed[row] = _next_point(points[row], passed[row])
                pair[side] = row if _ask(points, costs, passed, chance, stake, row) else -1


@hot
def _next_point(points: Floats, passed: float) -> float:
    nearest = 1.0
    for step in range(len(points)):
        if passed < points[step] < nearest:
            nearest = points[step]
    return nearest


@hot
def _ask(
    points: Floats, costs: Floats, passed: Floats, chance: Floats, stake: Floats, row: int
) -> bool:
    """Set a row's next question. False if it has no turning point left."""
    nearest = _next_point(points[row], passed[row])
    if nearest == 1:
        return False
    chance[row], stake[row] = (nearest - passed[row]) / (1 - passed[row]), 0.0
    for step in range(points.shape[1]):
        if points[row, step] >= nearest:  # what going on would save, on average
            saving = costs[row, step + 1] - costs[row, step]
            stake[row] += saving * (1 - points[row, step]) / (1 - nearest)
    return True
