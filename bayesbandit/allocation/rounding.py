"""Turn planned invitations into whole numbers, without bias and without wasting money.

Within a group, a random point between 0 and 1 decides which way each offer's count is rounded,
so each offer gets exactly its planned share on average. If the groups drew their points apart,
all might round toward dear offers at once, and money would have to be held against that. So they
draw in pairs that cancel (the pivotal method of Deville and Tillé 1998), and the whole batch
strays from its planned cost by no more than one group can.
"""

import math

import numpy as np

from bayesbandit.allocation.problem import Problem
from bayesbandit.numerics.jit import Floats, hot, kernel
from bayesbandit.numerics.streams import Stream, uniform

_WHOLE = 1e-9  # this close to a whole number is whole


@kernel
def with_whole_totals(batch: Floats, cases: Floats) -> Floats:
    """The same mix of offers, for a whole number of cases in each group.

    Remainders are carried from group to group, so that many thin groups do not all round alike.
    """
    result, carried = np.zeros(batch.shape), 0.5
    for group in range(len(cases)):
        planned = batch[group].sum()
        if planned > 0:
            invited = min(math.floor(planned + carried), cases[group])
            carried = min(carried + planned - invited, 1 - _WHOLE)
            for offer in range(batch.shape[1]):
                result[group, offer] = invited * (batch[group, offer] / planned)
    return result


@kernel
def most_that_rounding_adds(problem: Problem, batch: Floats) -> float:
    """To the cost of a batch (group, offer) with whole totals, were everyone to complete."""
    savings, points = _savings(problem), _turning_points(problem, batch)
    in_one_group = in_all = 0.0
    for group in range(len(batch)):
        whole_range = 0.0
        for step, saving in enumerate(savings):
            whole_range += saving * (points[group, step] < 1)
            in_all += saving * (1 - points[group, step])
        in_one_group = max(in_one_group, whole_range)
    return min(in_one_group, in_all)


@kernel
def rounded(problem: Problem, batch: Floats, stream: Stream) -> Floats:
    """Whole counts (group, offer) for a batch with whole totals."""
    points = _turning_points(problem, batch)
    drawn = _draw_points(points, _savings(problem), stream)
    counts = np.zeros(batch.shape)
    for group in range(len(batch)):
        planned_so_far, dealt = 0.0, 0
        for step, offer in enumerate(problem.cheapest_first):
            planned_so_far += batch[group, offer]
            due = math.floor(planned_so_far + _WHOLE)
            due += step < points.shape[1] and points[group, step] <= drawn[group]
            counts[group, offer], dealt = due - dealt, due
    return counts


@kernel
def _savings(problem: Problem) -> Floats:
    """What it saves to move a case from each offer to the next cheaper one."""
    order, savings = problem.cheapest_first, np.zeros(len(problem.cheapest_first) - 1)
    for step in range(len(savings)):
        cheaper, dearer = order[step], order[step + 1]
        savings[step] = problem.per_invitation[dearer] + problem.per_complete[dearer]
        savings[step] -= problem.per_invitation[cheaper] + problem.per_complete[cheaper]
    return savings


@kernel
def _turning_points(problem: Problem, batch: Floats) -> Floats:
    """(group, step): a point at or past this moves one case down that step. 1 is never."""
    points = np.ones((len(batch), batch.shape[1] - 1))
    for group in range(len(batch)):
        planned_so_far = 0.0
        for step in range(points.shape[1]):
            planned_so_far += batch[group, problem.cheapest_first[step]]
            fraction = planned_so_far - math.floor(planned_so_far + _WHOLE)
            if fraction > _WHOLE:
                points[group, step] = 1 - fraction
    return points


@kernel
def _draw_points(points: Floats, savings: Floats, stream: Stream) -> Floats:
    """For each group, the last turning point that its uniform draw has passed, or 0.

    A group is asked again and again: does the draw stop before your next turning point? Two open
    questions trade chance between them, at no expected cost, until one of them is settled.
    """
    groups = len(points)
    passed, is_open = np.zeros(groups), np.zeros(groups, np.bool_)
    chance, stake = np.zeros(groups), np.zeros(groups)  # of stopping, and what that would cost
    for group in range(groups):
        is_open[group] = _ask(points[group], savings, passed, chance, stake, group)
    while is_open.any():
        pair = np.flatnonzero(is_open)[:2]
        first, second = pair[0], pair[-1]
        if first == second or stake[first] == 0:
            chance[first] = uniform(stream) < chance[first]
        elif stake[second] == 0:
            chance[second] = uniform(stream) < chance[second]
        else:
            up = min((1 - chance[first]) * stake[first], chance[second] * stake[second])
            down = min(chance[first] * stake[first], (1 - chance[second]) * stake[second])
            moved = up if uniform(stream) * (up + down) < down else -down
            chance[first] += moved / stake[first]
            chance[second] -= moved / stake[second]
        for group in pair:
            if chance[group] > 1 - _WHOLE:
                is_open[group] = False
            elif chance[group] < _WHOLE:
                passed[group] = _next_point(points[group], passed[group])
                is_open[group] = _ask(points[group], savings, passed, chance, stake, group)
    return passed


@hot
def _next_point(points: Floats, passed: float) -> float:
    nearest = 1.0
    for step in range(len(points)):
        if passed < points[step] < nearest:
            nearest = points[step]
    return nearest


@hot
def _ask(
    points: Floats, savings: Floats, passed: Floats, chance: Floats, stake: Floats, group: int
) -> bool:
    """Set a group's next question. False if it has no turning point left."""
    nearest = _next_point(points, passed[group])
    if nearest == 1:
        return False
    chance[group], stake[group] = (nearest - passed[group]) / (1 - passed[group]), 0.0
    for step in range(len(points)):
        if points[step] >= nearest:  # what going on would save, on average
            stake[group] += savings[step] * (1 - points[step]) / (1 - nearest)
    return True
