"""Cases that arrive by themselves: those "uninvited" are a forecast, and each costs a click."""

from dataclasses import dataclass

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.history import History
from bayesbandit.allocation.sources.base import Intake, Schedule
from bayesbandit.allocation.stacked import ratio


@dataclass(frozen=True)
class ArrivalSource:
    """The arrivals of some studies. A "batch" is an even part of those to come."""

    seen: Floats  # (study, group): offered or turned away
    click: float  # what each costs

    def intake(self, schedule: Schedule, history: History) -> Intake:
        to_come = history.uninvited.sum(axis=1)
        in_all = self.seen.sum(axis=1) + to_come
        return Intake(
            cases=history.uninvited[:, None],
            mandatory=np.array([False]),
            followable=np.array([False]),
            batches_left=schedule.batches,
            share_ahead=ratio(to_come, in_all),
            overhead=self.click * in_all,
            current=0,
            due=1 / schedule.batches,
            mandatory_now=0.0,
            mandatory_later=0.0,
            rounding_now=0.0,
            rounding_later=0.0,
        )
