"""A study's declared reminders, laid out as arrays.

A reminder is paid for unless the case has completed by then. So an offer is priced with all its
reminders, and each complete saves those that it comes before.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from bayesbandit._util.arrays import Floats, Ints, Mask
from bayesbandit._util.money import in_units
from bayesbandit.study.study import Study


class Mailings(NamedTuple):
    """The reminders, and which offers get them: always the first so many."""

    days: Ints  # (reminder,): after the offer
    prices: Floats  # (reminder,)
    follow: Mask  # (offer, reminder)
    export_lag: float = 0.0  # the days of completes that a list of reminders does not yet know of

    @classmethod
    def from_study(cls, study: Study) -> Self:
        reminders = study.reminders or ()
        days = np.array([reminder.day for reminder in reminders], np.int64)
        return cls(days, np.array([in_units(one.cost) for one in reminders]), study.gets_reminder)

    @property
    def costs(self) -> Floats:
        """(offer, reminder): for a case that stays silent."""
        return self.follow * self.prices

    @property
    def counts(self) -> Ints:
        """(offer,): how many it gets."""
        return np.asarray(self.follow.sum(axis=1))

    @property
    def parting_days(self) -> Floats:
        """(offer,): the day of the first reminder that it goes without, or infinity."""
        return np.append(self.days, np.inf)[self.counts]

    @property
    def all_alike(self) -> bool:
        return bool(self.follow.all())


def own_share(arrived: Any, at_parting: Any, unprompted: Any) -> Floats:
    """The share of an offer's completes that are in, when `arrived` are with every reminder.

    The two agree up to the day that it parts from the sequence, when that share is `at_parting`.
    Of the later completes, only the `unprompted` part comes.
    """
    shared = np.minimum(arrived, at_parting)
    total = at_parting + unprompted * (1 - at_parting)
    share = (shared + unprompted * (arrived - shared)) / np.maximum(total, 1e-12)
    return np.where(arrived < 1, share, 1.0)
