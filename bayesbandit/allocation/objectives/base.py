"""The contract of an objective."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from bayesbandit._util.arrays import Floats


class Ending(NamedTuple):
    """How a plan expects each group (study, group) to end. Both counts are above zero."""

    completes: Floats
    invited: Floats


class Objective(Protocol):
    """The solver minimises Σ weight² / completes over the groups. An objective picks the weights.

    Any aim that gains from each group's completes at a falling rate can be put that way, by
    searching for the weights whose plan suits it best.
    """

    def weights(self, ending_at: Callable[[Floats], Ending]) -> Floats:
        """Weights (study, group), or (group,) for all studies alike.

        `ending_at(weights)` solves for some weights, at the expected rates and the free money.
        """
