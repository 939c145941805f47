"""The contract of a rule: how beliefs become a proposed batch."""

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.optimise.planner import Planner
from bayesbandit.allocation.state import DecisionState
from bayesbandit.study.study import Study


class Rule:
    """Acts on the expected rates. A subclass sets `description`, and most override only `rates`.

    A rule keeps no state, treats each study on the leading axis by itself, and takes all its
    randomness from `rng`. It need not care about the budget: every proposal is cut back until it
    is safe, and then rounded to whole offers.
    """

    description = "the expected rates"  # as in "adapting offers, by ... from your prior"

    def suits(self, study: Study) -> bool:
        """Whether a plan should compare this rule for a study."""
        return True

    def rates(self, state: DecisionState, planner: Planner, rng: np.random.Generator) -> Floats:
        """Tables (study, table, group, offer) of an eligible case's chance of completing.

        The study is planned at each table, and the plans are averaged. The beliefs to start from
        are in `state.forecast.posterior`. It is not called for the last batch.
        """
        return state.forecast.posterior.mean[:, None]

    def propose(self, state: DecisionState, planner: Planner, rng: np.random.Generator) -> Floats:
        """The offers (study, group, offer) wanted in this batch, in fractions."""
        # Exploring pays only through the batches still to come.
        return planner.batch(self.rates(state, planner, rng) if state.batches_after else None)

    def cheaper(self, planner: Planner, proposal: Floats, part: Floats) -> Floats:
        """A cheaper version of a proposal that was too risky.

        `part` (study,) is the share of its money to keep, besides what the mandatory cases need.
        An early batch makes fewer offers, and leaves the others for later. The last has no later,
        and mandatory cases cannot wait, so these are planned afresh for less money.
        """
        intake = planner.supply.intake
        if intake.batches_left > 1 and intake.mandatory_now == 0:
            return proposal * part[:, None, None]
        return planner.with_less_money(part).batch()
