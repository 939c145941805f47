"""Thompson sampling, for a batch."""

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.optimise.planner import Planner
from bayesbandit.allocation.rules.base import Rule
from bayesbandit.allocation.state import DecisionState


class Thompson(Rule):
    """Acts on draws from the posterior, shrunk toward its mean as the study nears its end."""

    description = "Thompson sampling"

    def rates(self, state: DecisionState, planner: Planner, rng: np.random.Generator) -> Floats:
        tuning, posterior = state.problem.tuning, state.forecast.posterior
        many = len(state.problem.menu) >= tuning.many_groups
        drawn = posterior.draw(tuning.draws_for_many_groups if many else tuning.draws, rng)
        kept = tuning.draw_shrinkage * np.sqrt(state.supply.intake.share_ahead)[:, None, None, None]
        return np.asarray(kept * drawn + (1 - kept) * posterior.mean[:, None])
