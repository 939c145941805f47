"""A ledger as it stands. Beliefs and accounts are derived from this, and never stored."""

import json
import sqlite3
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit.allocation.setting import LATE_DAYS, MONEY_UNIT, History, Setting, setting_of
from bayesbandit.beliefs.prior import Prior
from bayesbandit.field.dispositions import COMPLETE, INELIGIBLE, OUTCOMES
from bayesbandit.study import Study

type Mask = NDArray[np.bool_]

NO_DAY = np.datetime64("NaT", "D")


@dataclass(frozen=True)
class Offers:
    """Every invited case, in order of position. Groups, amounts and batches are indices."""

    position: NDArray[np.int64]
    group: NDArray[np.int64]
    amount: NDArray[np.int64]
    batch: NDArray[np.int64]
    outcome: NDArray[np.int64]  # a place in OUTCOMES
    code: NDArray[Any]
    day: NDArray[Any]  # of the outcome
    overruled_through: NDArray[Any]
    payout: NDArray[np.int64]  # 0 if not paid
    claimed: Mask  # whether an import skipped a complete


class Books:
    """Everything in a ledger, read in one transaction."""

    def __init__(self, database: sqlite3.Connection) -> None:
        def read(table: str) -> pd.DataFrame:
            cursor = database.execute(f"SELECT * FROM {table} ORDER BY rowid")
            names = [column[0] for column in cursor.description]
            return pd.DataFrame(cursor.fetchall(), columns=names, dtype=object)

        about, self.designs, self.batches = read("study").iloc[0], read("designs"), read("batches")
        self.study = Study.from_toml(self.designs.study_file.iloc[-1], Path("the ledger's design"))
        self.prior = Prior.from_json(about.prior, "The ledger's prior")
        self.group_columns: list[str] = json.loads(about.group_columns)
        self.groups = np.array(list(self.study.groups), dtype=object)
        self.amounts = np.array(self.study.amounts, dtype=object)
        self.batch_days = _days(self.batches.day)
        self.closed_on: date | None = next(map(date.fromisoformat, read("closure").day), None)
        self.shape = (len(self.batches), len(self.groups), len(self.amounts))

        cases, logged = read("cases"), read("probabilities")
        self.case_ids = pd.Index(cases.case_id, dtype=object)
        self.case_groups = _places(cases.group_name, self.groups)
        self.probabilities = logged.probability.to_numpy(float).reshape(self.shape)
        self.outcome_log = read("outcomes")
        self.offers = self._offers(read("offers"), read("payments"), read("claims"))

        # An import speaks only for the batches that were out when it was made.
        self.heard_through = self.batch_days.copy()
        self.last_import: date | None = None
        for _, after_batch, as_of in read("imports").itertuples(index=False):
            self.last_import = date.fromisoformat(as_of)
            heard = self.heard_through[:after_batch]
            np.maximum(heard, np.datetime64(as_of), out=heard)

    def _offers(self, offers: pd.DataFrame, payments: pd.DataFrame, claims: pd.DataFrame) -> Offers:
        position, log = offers.position.to_numpy(np.int64), self.outcome_log

        def latest(rows: pd.DataFrame, values: Any, otherwise: Any) -> NDArray[Any]:
            last = ~rows.position.duplicated(keep="last").to_numpy()
            result = np.full(len(position), otherwise, dtype=values.dtype)
            result[np.searchsorted(position, rows.position.to_numpy(np.int64)[last])] = values[last]
            return result

        corrections = log[log.overrules.notna()]
        return Offers(
            position=position,
            group=self.case_groups[position],
            amount=_places(offers.amount, [str(amount) for amount in self.amounts]),
            batch=offers.batch.to_numpy(np.int64) - 1,
            outcome=latest(log, _places(log.outcome, OUTCOMES), 0),
            code=latest(log, log.code.to_numpy(), ""),
            day=latest(log, _days(log.day), NO_DAY),
            overruled_through=latest(corrections, _days(corrections.overrules), NO_DAY),
            payout=latest(payments, payments.payout.to_numpy(np.int64), 0),
            claimed=np.isin(position, claims.position.to_numpy(np.int64)),
        )

    @cached_property
    def lags(self) -> NDArray[np.int64]:
        """Days from each offer to its complete; −1 where there is none."""
        days = (self.offers.day - self.batch_days[self.offers.batch]).astype(np.int64)
        return np.where(self.offers.outcome == COMPLETE, days, -1)

    @cached_property
    def timely(self) -> Mask:
        return (self.lags >= 0) & (self.lags < self.study.response_window_days)

    @cached_property
    def counted(self) -> Mask:
        """The completes that count and are owed."""
        late = (self.lags >= 0) & self.study.pay_late
        if self.closed_on:
            late &= self.offers.day <= np.datetime64(self.closed_on)
        return self.timely | late

    @property
    def too_late(self) -> Mask:
        """The completes that do not."""
        return np.asarray((self.offers.outcome == COMPLETE) & ~self.counted)

    @property
    def owed(self) -> Mask:
        promised = (self.amounts > 0)[self.offers.amount] & (self.study.payment == "promised")
        return np.asarray(self.counted & promised & (self.offers.payout == 0))

    @property
    def ages(self) -> NDArray[np.int64]:
        """For each batch, the whole days for which outcomes are in."""
        return np.asarray((self.heard_through - self.batch_days).astype(np.int64))

    @property
    def settled(self) -> Mask:
        """The batches whose window an import has passed."""
        return self.ages >= self.study.response_window_days

    @property
    def last_day(self) -> date | None:
        """The latest date that the ledger knows of."""
        return self.heard_through.max().item() if len(self.batches) else None

    def count(self, which: Mask | None = None) -> NDArray[np.float64]:
        """Offers, or some of them, by (batch, group, amount)."""
        offers = self.offers
        cell = (offers.batch * self.shape[1] + offers.group) * self.shape[2] + offers.amount
        return np.bincount(cell, which, np.prod(self.shape)).reshape(self.shape).astype(float)

    def eligible(self) -> NDArray[np.float64]:
        return self.count(self.offers.outcome != INELIGIBLE)

    def incentives(self, which: Mask | None = None) -> Decimal:
        """The exact sum of the amounts offered, or of some of them."""
        counts = self.count(which).sum(axis=(0, 1))
        return sum(
            (int(n) * amount for n, amount in zip(counts, self.amounts, strict=True)), Decimal(0)
        )

    def paid(self) -> Decimal:
        """Contact costs, fees, prepaid amounts and payouts."""
        study, offers = self.study, self.offers
        costs = (
            len(offers.position) * study.contact_cost
            + int(self.counted.sum()) * study.completion_fee
        )
        return costs + self.incentives(None if study.payment == "prepaid" else offers.payout > 0)

    def held(self) -> Decimal:
        """What the skipped completes would cost, were they mended."""
        offers = self.offers
        pending = offers.claimed & (offers.outcome != COMPLETE) & np.isnat(offers.overruled_through)
        return sum(
            map(self.study.cost_per_complete, self.amounts[offers.amount[pending]]), Decimal(0)
        )

    def setting(self) -> Setting:
        setting = setting_of(self.study, self.prior)
        # Money paid for a complete that was later undone is still gone.
        lost = self.incentives((self.offers.payout > 0) & ~self.counted)
        all_in = self.closed_on and (self.heard_through >= np.datetime64(self.closed_on)).all()
        return setting._replace(
            budget=setting.budget - float((lost + self.held()) * MONEY_UNIT),
            pay_late=setting.pay_late and not all_in,
        )

    def history(self, on: date | None = None) -> History:
        """The history for a decision made on a day; by default, as far as imports reach."""
        ages = self.ages
        if on:
            ages = np.minimum(ages, (np.datetime64(on) - self.batch_days).astype(np.int64))
        lags = np.zeros((len(ages), self.study.response_window_days + LATE_DAYS))
        lag = np.minimum(self.lags[self.counted], lags.shape[1] - 1)
        np.add.at(lags, (self.offers.batch[self.counted], lag), 1)
        invited = self.count()
        return History(
            uninvited=np.bincount(self.case_groups) - invited.sum(axis=(0, 2)),
            offers=invited,
            ineligible=invited - self.eligible(),
            timely=self.count(self.timely),
            late=self.count(self.counted & ~self.timely),
            age=ages,
            lags=lags,
            # A new budget is a new promise.
            risk_taken=float(
                self.batches.risk[self.batches.budget == str(self.study.budget)].sum()
            ),
        )


def _places(labels: pd.Series, known: Any) -> NDArray[np.int64]:
    return np.asarray(pd.Index(known, dtype=object).get_indexer(labels), dtype=np.int64)


def _days(texts: pd.Series) -> NDArray[Any]:
    return np.array(texts.tolist(), dtype="datetime64[D]")
