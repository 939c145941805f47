"""Everything that one decision works from."""

from typing import NamedTuple

from bayesbandit._util.arrays import Floats
from bayesbandit._util.jit import kernel
from bayesbandit.allocation.aim import aim_of
from bayesbandit.allocation.history import History
from bayesbandit.allocation.outlook import Outlook, outlook_of
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.supply import Supply, supply_of


class Situation(NamedTuple):
    """A study on the day of a batch."""

    history: History
    outlook: Outlook
    supply: Supply
    aim: Floats  # (group,): the shares to solve for


@kernel
def situation_of(problem: Problem, history: History) -> Situation:
    outlook = outlook_of(problem, history)
    supply = supply_of(problem, history, outlook)
    return Situation(history, outlook, supply, aim_of(problem, history, outlook, supply))
