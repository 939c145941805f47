"""A study as its ledger stands. Beliefs and accounts are derived from this, and never stored."""

import json
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit.beliefs.prior import Prior
from bayesbandit.field.dispositions import COMPLETE, INELIGIBLE, OUTCOMES
from bayesbandit.field.schema import read
from bayesbandit.groups import Group
from bayesbandit.offers import Offer
from bayesbandit.study.study import Study

type Mask = NDArray[np.bool_]
type Places = NDArray[np.int64]

NO_DAY = np.datetime64("NaT", "D")


@dataclass(frozen=True)
class Invitations:
    """Every offer made and what came of it, in the order of the cases."""

    case: Places  # a place among the state's cases
    position: Places  # the ledger's own number for that case
    group: Places
    offer: Places  # a place on the study's menu
    batch: Places  # counted from 0
    outcome: Places  # a place in OUTCOMES
    code: NDArray[Any]  # the AAPOR code, or ""
    day: NDArray[Any]  # of the outcome
    overruled_through: NDArray[Any]  # imported rows up to this day are void, after a correction
    payout: Places  # 0 if not paid
    claimed: Mask  # whether an import skipped a complete


class StudyState:
    """Everything in a ledger that has not been undone, read in one transaction."""

    def __init__(self, database: sqlite3.Connection) -> None:
        about = read(database, "study").iloc[0]
        right_days = dict(read(database, "redatings", "mends, day").to_numpy())

        def dated(table: str, column: str) -> pd.DataFrame:
            rows = read(database, table)
            mended = rows.entry.isin(right_days.keys())
            rows.loc[mended, column] = [right_days[entry] for entry in rows.entry[mended]]
            return rows

        self.designs, self.batches = read(database, "designs"), dated("decisions", "day")
        self.study = _study_in(self.designs.study_file.iloc[-1])
        self._prior_text: str = about.prior
        self.group_columns: list[str] = json.loads(about.group_columns)
        self.groups = np.array(list(self.study.groups), dtype=object)
        levels = map(json.loads, read(database, "groups").levels)
        self.group_levels: list[Group | None] = [own and tuple(own) for own in levels]
        self.offer_names = np.array([offer.name for offer in self.study.menu], dtype=object)
        self.batch_days = _days(self.batches.day)
        closures = dated("closures", "day").day
        self.closed_on: date | None = next(map(date.fromisoformat, closures), None)
        self.shape = (len(self.batches), len(self.groups), len(self.offer_names))

        cases = read(database, "cases", "position, case_id, group_id")
        self.case_ids = pd.Index(cases.case_id, dtype=object)
        self.case_positions = cases.position.to_numpy(np.int64)
        self.case_groups = cases.group_id.to_numpy(np.int64)
        self.withdrawn = np.isin(
            self.case_positions, read(database, "withdrawals").position.to_numpy(np.int64)
        )
        logged = read(database, "probabilities", "probability").probability
        self.probabilities = logged.to_numpy(float).reshape(self.shape)
        self.outcome_log = read(database, "outcomes", "position, outcome, code, day, overrules")
        self.invitations = self._invitations(database)

        # An import speaks only for the batches that were out when it was made.
        self.heard_through = self.batch_days.copy()
        self.last_import: date | None = None
        for row in dated("imports", "as_of").itertuples():
            self.last_import = max(date.fromisoformat(row.as_of), self.last_import or date.min)
            heard = self.heard_through[: row.after_batch]
            # Closing vouches that the exports were whole, and no decision is left to protect.
            through = row.as_of if self.closed_on else min(row.heard_through, row.as_of)
            np.maximum(heard, np.datetime64(through), out=heard)

    def _invitations(self, database: sqlite3.Connection) -> Invitations:
        offers = read(database, "offers", "position, decision, name")
        offers = offers.iloc[offers.position.to_numpy(np.int64).argsort()]
        payments, log = read(database, "payments", "position, payout"), self.outcome_log
        position = offers.position.to_numpy(np.int64)

        def latest(rows: pd.DataFrame, values: Any, otherwise: Any) -> NDArray[Any]:
            last = ~rows.position.duplicated(keep="last").to_numpy()
            result = np.full(len(position), otherwise, dtype=values.dtype)
            result[np.searchsorted(position, rows.position.to_numpy(np.int64)[last])] = values[last]
            return result

        case, corrections = (
            np.searchsorted(self.case_positions, position),
            log[log.overrules.notna()],
        )
        return Invitations(
            case=case,
            position=position,
            group=self.case_groups[case],
            offer=_places(offers.name, self.offer_names),
            batch=_places(offers.decision, self.batches.decision),
            outcome=latest(log, _places(log.outcome, OUTCOMES), 0),
            code=latest(log, log.code.to_numpy(), ""),
            day=latest(log, _days(log.day), NO_DAY),
            overruled_through=latest(corrections, _days(corrections.overrules), NO_DAY),
            payout=latest(payments, payments.payout.to_numpy(np.int64), 0),
            claimed=np.isin(position, read(database, "claims").position.to_numpy(np.int64)),
        )

    @cached_property
    def prior(self) -> Prior:
        return Prior.from_json(self._prior_text, "The ledger's prior")

    @cached_property
    def uninvited(self) -> Mask:
        """The cases that may still be invited."""
        waiting = ~self.withdrawn
        waiting[self.invitations.case] = False
        return waiting

    @cached_property
    def lags(self) -> Places:
        """Days from each offer to its complete; −1 where there is none."""
        days = (self.invitations.day - self.batch_days[self.invitations.batch]).astype(np.int64)
        return np.where(self.invitations.outcome == COMPLETE, days, -1)

    @cached_property
    def counted(self) -> Mask:
        """The completes that count and are owed."""
        timely = (self.lags >= 0) & (self.lags < self.study.response_window_days)
        late = (self.lags >= 0) & self.study.pay_late
        if self.closed_on:
            late &= self.invitations.day <= np.datetime64(self.closed_on)
        return np.asarray(timely | late)

    @property
    def too_late(self) -> Mask:
        """The completes that do not."""
        return np.asarray((self.invitations.outcome == COMPLETE) & ~self.counted)

    @property
    def to_pay(self) -> Mask:
        """The completes that were promised something, and are in no payout yet."""
        promised = self.by_offer(lambda offer: offer.promised > 0).astype(bool)
        return np.asarray(
            self.counted & promised[self.invitations.offer] & (self.invitations.payout == 0)
        )

    @property
    def ages(self) -> Places:
        """For each batch, the whole days for which outcomes are in."""
        return np.asarray((self.heard_through - self.batch_days).astype(np.int64))

    def ages_on(self, day: date) -> Places:
        """For each batch, the days from its offers to some day."""
        return np.asarray((np.datetime64(day) - self.batch_days).astype(np.int64))

    @property
    def window_closed(self) -> Mask:
        """The batches whose window an import has passed."""
        return self.ages >= self.study.response_window_days

    @property
    def takes_late_completes(self) -> bool:
        """Whether a complete after its window could still turn up and count."""
        all_in = self.closed_on and (self.heard_through >= np.datetime64(self.closed_on)).all()
        return self.study.pay_late and not all_in

    @property
    def last_day(self) -> date | None:
        """The latest date of a batch or an import."""
        if not len(self.batches):
            return None
        return max(self.batch_days[-1].item(), self.last_import or date.min)

    @property
    def risk_taken(self) -> float:
        """The overspend risk used so far. A new budget, or a batch after the last, starts anew."""
        studies = [_study_in(text) for text in self.designs.study_file[:-1]] + [self.study]
        since = 0
        for amendment, (old, new) in enumerate(pairwise(studies), 1):
            assigned = self.designs.after_batch[amendment]
            reopened = assigned == old.batches and new.batches > old.batches
            if new.budget != old.budget or reopened:
                since = assigned
        return float(self.batches.risk[since:].sum())

    def count(self, which: Mask | None = None) -> NDArray[np.float64]:
        """Offers made, or some of them, by (batch, group, offer)."""
        made = self.invitations
        cell = (made.batch * self.shape[1] + made.group) * self.shape[2] + made.offer
        return np.bincount(cell, which, np.prod(self.shape)).reshape(self.shape).astype(float)

    def eligible(self) -> NDArray[np.float64]:
        return self.count(self.invitations.outcome != INELIGIBLE)

    def by_offer(self, value_of: Callable[[Offer], object]) -> NDArray[Any]:
        """Something about each offer on the menu, as an array to index."""
        return np.array([value_of(offer) for offer in self.study.menu], dtype=object)

    def total(self, price_of: Callable[[Offer], Decimal], which: Mask | None = None) -> Decimal:
        """The exact sum of a price over the offers made, or over some of them."""
        counts = np.bincount(self.invitations.offer, which, self.shape[2])
        prices = map(price_of, self.study.menu)
        return sum((int(n) * price for n, price in zip(counts, prices, strict=True)), Decimal(0))

    def promises(self, which: Mask) -> Decimal:
        """The sum of the promised parts of some of the offers made."""
        return self.total(lambda offer: offer.promised, which)

    def paid(self) -> Decimal:
        """Contact costs, prepaid parts, fees and payouts."""
        fees = int(self.counted.sum()) * self.study.completion_fee
        payouts = self.promises(self.invitations.payout > 0)
        return self.total(self.study.cost_per_invitation) + fees + payouts

    def owed(self) -> Decimal:
        return self.promises(self.to_pay)

    def lost(self) -> Decimal:
        """Payouts for completes that were later undone. That money is still gone."""
        return self.promises((self.invitations.payout > 0) & ~self.counted)

    def held(self) -> Decimal:
        """What the skipped completes would cost, were they mended."""
        made = self.invitations
        pending = made.claimed & (made.outcome != COMPLETE) & np.isnat(made.overruled_through)
        return self.total(self.study.cost_per_complete, pending)

    def worst_case(self) -> Decimal:
        """The bill for the offers made so far, if everyone who still can were to complete."""
        made = self.invitations
        still_open = ~self.window_closed[made.batch] | self.takes_late_completes
        skipped = made.claimed & np.isnat(made.overruled_through)
        possible = (still_open | skipped) & (made.outcome != COMPLETE)
        fees = int(possible.sum()) * self.study.completion_fee
        return self.paid() + self.owed() + fees + self.promises(possible & (made.payout == 0))


def _study_in(text: str) -> Study:
    return Study.from_toml(text, Path("the ledger's design"))


def _places(labels: pd.Series, known: Any) -> Places:
    return np.asarray(pd.Index(known, dtype=object).get_indexer(labels), dtype=np.int64)


def _days(texts: pd.Series) -> NDArray[Any]:
    return np.array(texts.tolist(), dtype="datetime64[D]")
