"""Cases from a frame: all are known at the start, and `release` may bind some to a batch."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesbandit._util.arrays import Floats, Mask
from bayesbandit.allocation.history import History
from bayesbandit.allocation.sources.base import Intake, Schedule
from bayesbandit.study.frame_summary import Frame
from bayesbandit.study.study import Study

_OPTIONAL, _MANDATORY, _MANDATORY_NO_FOLLOW_UP = range(3)  # the tranches


@dataclass(frozen=True)
class FrameSource:
    """A frame, and the shares of it that must be invited in the first batches."""

    release: Floats
    # The most that rounding one such batch can add to its least cost, and the same if the
    # releases all come to whole numbers of cases.
    rounding: float
    rounding_if_whole: float

    @classmethod
    def from_study(cls, study: Study, frame: Frame, most_cost: Floats) -> Self:
        margins = _rounding_margins(study, frame, most_cost) if study.release else (0.0, 0.0)
        return cls(study.release_shares, *margins)

    def intake(self, schedule: Schedule, history: History) -> Intake:
        now, releases = len(history.age), len(self.release)
        # Shares of those still uninvited, so that withdrawn or added cases make no difference.
        to_come = self.release[now:] / max(1 - self.release[:now].sum(), 1e-9)
        tranches = [
            _MANDATORY if schedule.leaves_time_for_follow_up(batch) else _MANDATORY_NO_FOLLOW_UP
            for batch in range(now, releases)
        ]
        shares = np.bincount(np.array(tranches, int), to_come, 3).astype(float)
        mandatory = min(shares.sum(), 1.0)
        if schedule.batches > releases and mandatory < 1 - 1e-9:
            shares[_OPTIONAL] = 1 - mandatory
        mandatory_now = float(to_come[:1].sum())
        mandatory_now = 1.0 if mandatory_now > 1 - 1e-9 else mandatory_now
        mandatory_later = max(mandatory - mandatory_now, 0.0) / max(1 - mandatory_now, 1e-9)

        batches_left = schedule.batches - now
        if not schedule.has_follow_ups and shares[_OPTIONAL] == 0 and mandatory > 0:
            batches_left = int(np.flatnonzero(to_come)[-1]) + 1
        optional_in_time = schedule.leaves_time_for_follow_up(max(now, releases))
        totals = np.outer(history.uninvited.sum(axis=1), to_come)
        is_whole = (abs(totals - totals.round()) < 1e-7).all()
        rounding = self.rounding_if_whole if is_whole else self.rounding
        return Intake(
            cases=shares[:, None] * history.uninvited[:, None],
            mandatory=np.array([False, True, True]),
            followable=np.array([optional_in_time, schedule.has_follow_ups, False]),
            batches_left=batches_left,
            share_ahead=np.full(len(totals), (batches_left - 1) / max(batches_left - 1 + now, 1)),
            overhead=np.zeros(len(totals)),
            current=tranches[0] if tranches else _OPTIONAL,
            due=mandatory_now / max(shares[tranches[0]], 1e-300) if tranches else None,
            mandatory_now=mandatory_now,
            mandatory_later=min(mandatory_later, 1.0),
            rounding_now=rounding,
            rounding_later=rounding * (releases - now - 1) if mandatory_later > 0 else 0.0,
        )


def least_cost_per_case(menu: Mask, fixed: Floats, most_cost: Floats) -> Floats:
    """(group,): at the cheapest first offer or, where chances are `fixed`, at their mix."""
    cheapest = np.where(menu, most_cost, np.inf).min(axis=1)
    return np.where(fixed.any(axis=1), fixed @ most_cost, cheapest)


def _rounding_margins(study: Study, frame: Frame, most_cost: Floats) -> tuple[float, float]:
    """A release is rounded twice: to whole households, and to whole offers for them."""
    firsts = len(study.menu)
    costs, fixed = most_cost[:firsts], study.fixed_chances[:, :firsts]
    largest = 1 if frame.members is None else np.bincount(frame.members.household).max()

    # Where chances are fixed, a release cannot fall back on the cheapest offer for everyone.
    for_offers, mixed = 0.0, costs[(fixed > 0)[(fixed > 0).sum(axis=1) > 1].any(axis=0)]
    if len(mixed):
        for_offers = np.ptp(mixed) if largest == 1 else mixed.max() * largest
    if study.release_shares.sum() > 1 - 1e-9:  # a case more now is a case fewer later
        return for_offers, for_offers

    # Remainders are carried from cheap households to dear ones. That can add one of the dearest
    # or, if the total is whole, put it in the place of one of the cheapest.
    per_case = least_cost_per_case(study.offered[:, :firsts], fixed, costs)
    dearest = per_case.max() * largest
    return for_offers + dearest, for_offers + (np.ptp(per_case) if largest == 1 else dearest)
