"""Aim at the largest effective sample, by making the final weights as even as they can be."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.objectives.base import Ending
from bayesbandit.allocation.tuning import Tuning
from bayesbandit.study.targets import Targets


@dataclass(frozen=True)
class EffectiveSample:
    """A group's weights add up to some mass, and it adds mass² / completes to the variance.

    With margins that mass is not fixed: it starts from the group's size times its response rate,
    and is then raked. So it is forecast from a plan, and the plan is made again. A group's mass
    does not fall when fewer of it are invited, which is why no group is ever left out.
    """

    targets: Targets
    tuning: Tuning

    def weights(self, ending_at: Callable[[Floats], Ending]) -> Floats:
        targets, mass = self.targets, self.targets.shares
        for_design_weights = np.sqrt(targets.design_effect)
        each_group_has_a_target = targets.levels.shape == (1, len(targets.wanted))
        for _ in range(0 if each_group_has_a_target else self.tuning.raking_rounds):
            completes, invited = ending_at(mass * for_design_weights)
            mass = targets.raked(targets.size * completes / invited, self.tuning.raking_sweeps)
        return np.asarray(mass * for_design_weights)
