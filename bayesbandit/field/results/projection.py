"""Where a study will end, if its batches turn out as expected."""

from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.rollout import offers_to_come
from bayesbandit.allocation.state import DecisionState
from bayesbandit.field.ledger.state import StudyState


class Projection(NamedTuple):
    completes: Floats  # (group,)
    to_invite: Floats  # (group,)
    effective_n: float


def project(state: StudyState, now: DecisionState, to_come: Floats | None = None) -> Projection:
    """The end with some more offers (group, offer); by default, those of the batches left."""
    to_come = offers_to_come(now) if to_come is None else to_come
    completes = now.supply.in_hand[0] + (to_come * now.supply.yields[0]).sum(axis=1)
    to_invite = to_come[:, : now.problem.first_offers].sum(axis=1)
    size = now.problem.targets.forecast_size(completes, state.by_group() + to_invite)
    return Projection(np.asarray(completes), to_invite, size)
