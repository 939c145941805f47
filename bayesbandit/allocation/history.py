"""What a batch decision knows of the study so far."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bayesbandit._util.arrays import Floats, Ints, Mask
from bayesbandit.allocation.stacked import Stacked, ratio


class OfferLog(NamedTuple):
    """One study's offers, first or second, a row for each."""

    batch: Ints
    group: Ints
    offer: Ints
    lag: Ints  # days to the complete that it brought, if that counts; otherwise −1
    ineligible: Mask  # or the case had already completed
    followed_after: Ints  # days until a follow-up took its place, or −1
    followable: Mask  # a first offer whose case is silent and may be approached again


@dataclass(frozen=True)
class History(Stacked):
    """The offers made and their outcomes. Tables are (batch, group, offer), unless noted."""

    SHARED = ("age",)

    uninvited: Floats  # (group,): cases that may still be invited
    risk_taken: Floats  # the part of the overspend risk that earlier batches used
    age: Ints  # (batch,): whole days for which outcomes are in
    offers: Floats
    ineligible: Floats
    completes: Floats  # all that count
    observed: Floats  # those within `age`. Only they teach: later days are not fully known
    followable: Floats
    followed: Floats  # first offers that a follow-up has replaced
    followed_after: Floats  # (batch, offer): their mean age by then
    lags: Floats  # (batch, offer, span): observed completes, by the span of days that they took
    to_remind: Floats  # (batch, reminder): the cases that will get it, unless they complete first

    @classmethod
    def empty(cls, cases: Floats, sizes: tuple[int, ...], edges: Ints) -> Self:
        """Studies with these cases (study, group), offers and reminders that have not begun."""
        offers, reminders = sizes
        no = np.zeros((len(cases), 0, cases.shape[1], offers))
        lags = np.zeros((len(cases), 0, offers, len(edges) - 1))
        tables = (no, no, no, no, no, no, lags.sum(axis=3), lags)
        return cls(
            cases, np.zeros(len(cases)), edges[:0], *tables, np.zeros((len(cases), 0, reminders))
        )

    @classmethod
    def from_log(
        cls, log: OfferLog, uninvited: Floats, risk: float, age: Ints, offers: int, edges: Ints
    ) -> Self:
        """Sum up one study, without its reminders. Lags are counted between `edges`, in days."""

        def total(index: tuple[Ints, ...], shape: tuple[int, ...], values: np.ndarray) -> Floats:
            sums = np.bincount(np.ravel_multi_index(index, shape), values, np.prod(shape))
            return sums.reshape(1, *shape).astype(float)

        lag, is_followed = np.minimum(log.lag, edges[-1] - 1), log.followed_after >= 0
        is_observed = (lag >= 0) & (lag < age[log.batch])
        span = np.searchsorted(edges, lag.clip(0), "right") - 1
        cell, shape = (log.batch, log.group, log.offer), (len(age), len(uninvited), offers)
        followed = total(cell, shape, is_followed)
        days = total(cell, shape, log.followed_after * is_followed)
        return cls(
            uninvited=uninvited[None],
            risk_taken=np.array([risk]),
            age=age,
            offers=total(cell, shape, np.ones(len(lag))),
            ineligible=total(cell, shape, log.ineligible),
            completes=total(cell, shape, lag >= 0),
            observed=total(cell, shape, is_observed),
            followable=total(cell, shape, log.followable),
            followed=followed,
            followed_after=ratio(days.sum(axis=2), followed.sum(axis=2)),
            lags=total(
                (log.batch, log.offer, span), (len(age), offers, len(edges) - 1), is_observed
            ),
            to_remind=np.zeros((1, len(age), 0)),
        )

    @property
    def pending(self) -> Floats:
        """Offers that are neither ineligible nor replaced, and so have their whole time to work."""
        return self.offers - self.ineligible - self.followed

    def ready(self, window: int) -> Floats:
        """The cases (group, first offer) that could get a follow-up now."""
        return np.asarray(self.followable[:, self.age >= window].sum(axis=1))

    def as_evidence(self, household_size: float) -> Self:
        """The history as it teaches. At worst a household answers as one, so it counts as one."""
        if household_size == 1:
            return self
        counts = ("offers", "ineligible", "completes", "observed", "followable", "followed", "lags")
        return replace(self, **{name: getattr(self, name) / household_size for name in counts})
