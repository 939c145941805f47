"""A study as its ledger stands: who was offered what, and whose complete counts.

All of this is derived from the entries, and never stored.
"""

import json
import sqlite3
from collections.abc import Callable
from datetime import date
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit._util.arrays import Floats, Ints, Mask, Places
from bayesbandit.field.ledger.dispositions import COMPLETE, INELIGIBLE, REVOKING, still_open
from bayesbandit.field.ledger.records import (
    ALONE,
    NO_DAY,
    LargeTables,
    Offers,
    as_days,
    read_dated,
    read_invitations,
    read_large_tables,
    read_refusals,
)
from bayesbandit.field.ledger.reminders import Sent
from bayesbandit.field.ledger.schema import query, read
from bayesbandit.frames.columns import numbered
from bayesbandit.priors.prior import Prior
from bayesbandit.study.frame_summary import Frame, Members, build_targets
from bayesbandit.study.groups import Group
from bayesbandit.study.offers import Offer
from bayesbandit.study.study import Study
from bayesbandit.study.targets import Targets


class StudyState:
    """Everything in a ledger that has not been undone, read in one transaction.

    Get one from `read_state`, since a study of arrivals needs a subclass.
    """

    turned_away = 0  # cases that cost a contact, and got no offer

    def __init__(self, database: sqlite3.Connection, earlier: "StudyState | None" = None) -> None:
        """An `earlier` state of this transaction saves reading the large tables again."""
        about = read(database, "study").iloc[0]
        self.designs, self.batches = read(database, "designs"), read_dated(database, "decisions")
        self.study = study_in(self.designs.study_file.iloc[-1])
        self._prior_text: str = about.prior
        self.group_columns: list[str] = json.loads(about.group_columns)
        self.groups = np.array(list(self.study.groups), dtype=object)
        levels = map(json.loads, read(database, "groups").levels)
        self.group_levels: list[Group | None] = [known and tuple(known) for known in levels]
        self.offer_names = np.array([offer.name for offer in self.study.all_offers], dtype=object)
        self.batch_days = as_days(self.batches.day)
        closures = read_dated(database, "closures").day
        self.closed_on: date | None = next(map(date.fromisoformat, closures), None)
        self.shape = (len(self.batches), len(self.groups), len(self.offer_names))

        self._large: LargeTables = self._read_large(database, earlier._large if earlier else None)
        cases = self._large.cases
        self.case_ids, self.case_positions = cases.ids, cases.positions
        self.case_groups, self.case_weights = cases.groups, cases.weights
        self.case_households = cases.households
        withdrawals = read(database, "withdrawals").astype(np.int64).groupby("position").entry.min()
        # The ledger's entry in which each case opted out; infinite if it has not.
        self.withdrawn_in = withdrawals.reindex(self.case_positions).fillna(np.inf).to_numpy(float)
        self.withdrawn: Mask = np.isfinite(self.withdrawn_in)
        logged = read(database, "probabilities", "selection, probability").astype(float)
        self.selections = logged.selection.to_numpy().reshape(self.shape)
        self.probabilities = logged.probability.to_numpy().reshape(self.shape)
        self.outcome_log = self._large.outcomes
        if earlier and earlier._large.offers is self._large.offers:
            self.offers: Offers = earlier.offers
        else:
            self.offers = Offers.from_tables(self._large, self.study, self.batches.decision)
        self.invitations, self.payments = read_invitations(
            database, self._large, self.offers, len(self.study.menu)
        )
        self.reminders = Sent.from_ledger(database, self.invitations.position)
        self._refusals = read_refusals(database, self.outcome_log) if self.study.reminders else None
        self._read_imports(database)

    def _read_large(self, database: sqlite3.Connection, earlier: LargeTables | None) -> LargeTables:
        return read_large_tables(database, earlier)

    def _read_imports(self, database: sqlite3.Connection) -> None:
        """Find how far outcomes are in. An import speaks only for the batches out at the time."""
        self.heard_through = self.batch_days.copy()
        self.last_import: date | None = None
        # The date that an export must reach to make up for the imports that are set aside.
        self.awaited_export: date | None = None
        self.vouching: list[int] = []  # the entries of the other imports
        undoings = (
            "SELECT undoes, entry FROM entries "
            "WHERE undoes IN (SELECT entry FROM entries WHERE kind = 'import')"
        )
        made_in, undone_in = query(database, undoings).to_numpy(np.int64).T
        for row in read_dated(database, "imports", "as_of").itertuples():
            as_of = date.fromisoformat(row.as_of)
            self.last_import = max(as_of, self.last_import or date.min)
            # It stored only what was new. If an import before it is gone, it vouches for nothing.
            if ((made_in < row.entry) & (row.entry < undone_in)).any():
                self.awaited_export = max(as_of, self.awaited_export or date.min)
                continue
            if self.awaited_export and as_of >= self.awaited_export:
                self.awaited_export = None
            self.vouching.append(row.entry)
            heard = self.heard_through[: row.after_batch]
            # Closing vouches that the exports were whole, and no decision is left to protect.
            through = row.as_of if self.closed_on else min(row.heard_through, row.as_of)
            np.maximum(heard, np.datetime64(through), out=heard)

    @cached_property
    def prior(self) -> Prior:
        return Prior.from_json(self._prior_text, "The ledger's prior")

    @cached_property
    def uninvited(self) -> Mask:
        """The cases that may still be invited."""
        waiting = ~self.withdrawn
        waiting[self.invitations.case] = False
        return waiting

    @property
    def earliest_day(self) -> NDArray[Any]:
        """For each invited case, the first day that an outcome of it can be dated."""
        return self.batch_days[self.invitations.batch]

    @property
    def first_offered(self) -> pd.Series:
        """The day of each case's first offer, by its id; NaT if it has had none."""
        days = np.full(len(self.case_ids), NO_DAY)
        days[self.invitations.case] = self.earliest_day
        return pd.Series(days, self.case_ids)

    @cached_property
    def households(self) -> Places:
        """Each case's household, numbered from 0. Someone who lives alone is one too."""
        return numbered(self.case_households, self.case_households == ALONE)

    @cached_property
    def frame(self) -> Frame:
        members = Members(self.case_groups, self.case_weights, self.households)
        return Frame.from_members(self.group_columns, self.group_levels, members)

    @cached_property
    def targets(self) -> Targets:
        return build_targets(self.study, self.frame)

    @cached_property
    def approachable(self) -> Mask:
        """The invited cases that may hear from the study again: silent, and not opted out."""
        invited = self.invitations
        barred = self.skipped | (invited.payout > 0) | self.withdrawn[invited.case]
        return still_open(invited.outcome, invited.code) & ~barred

    @cached_property
    def has_said_no(self) -> Mask:
        """In a study with reminders, the invited cases that any row since a correction bars.

        Until a study contacts cases again, imports do not note such cases as withdrawn.
        """
        invited = self.invitations
        if self._refusals is None:
            return np.zeros(len(invited.case), bool)
        last = self._refusals.reindex(invited.position, fill_value=0).to_numpy(np.int64)
        return np.asarray(last > invited.corrected_in)

    @cached_property
    def followable(self) -> Mask:
        """The invited cases that may get a follow-up, once their window has closed."""
        invited = self.invitations
        home = self.households[invited.case]
        had_one = np.isin(home, home[invited.followed_up])
        return self.approachable & ~had_one & bool(self.study.follow_up)

    def among_invited(self, cases: Places) -> Places:
        """Some cases' indices into `invitations`; −1 for any other."""
        return np.asarray(pd.Index(self.invitations.case).get_indexer(cases))

    def is_latest_export(self, as_of: date) -> bool:
        return as_of >= (self.last_import or as_of)

    def in_force(self, invitation: Places, day: NDArray[Any]) -> Places:
        """For some invited cases, the index into `offers` of the latest one made by a day."""
        latest = self.invitations.latest[invitation]
        return np.where(day < self.batch_days[self.offers.batch[latest]], invitation, latest)

    def would_count(self, invitation: Places, day: NDArray[Any]) -> Mask:
        """Whether completes by some invited cases, on these days, would count and be owed."""
        offered = self.batch_days[self.offers.batch[self.in_force(invitation, day)]]
        timely = day < offered + np.timedelta64(self.study.response_window_days, "D")
        late = (day <= np.datetime64(self.closed_on or date.max)) & self.study.pay_late
        return np.asarray((day >= offered) & (timely | late))

    @cached_property
    def answered(self) -> Places:
        """For each invited case, the index into `offers` of the one that it answered."""
        invited = self.invitations
        completed_on = np.where(invited.outcome == COMPLETE, invited.day, NO_DAY)
        return self.in_force(np.arange(len(completed_on)), completed_on)

    @property
    def answered_attempt(self) -> Ints:
        """For each invited case, whether it answered its first offer, 1, or a follow-up, 2."""
        return self.study.attempts[self.offers.offer[self.answered]]

    @cached_property
    def counted(self) -> Mask:
        """The invited cases whose complete counts and is owed."""
        invited = self.invitations
        in_time = self.would_count(np.arange(len(invited.day)), invited.day)
        return np.asarray((invited.outcome == COMPLETE) & in_time)

    @cached_property
    def lags(self) -> Places:
        """For each of the `offers`, the days to the complete that it brought, or −1."""
        lags, won = np.full(len(self.offers.case), -1), self.answered[self.counted]
        days = self.invitations.day[self.counted] - self.batch_days[self.offers.batch[won]]
        lags[won] = days.astype(np.int64)
        return lags

    @cached_property
    def wasted(self) -> Mask:
        """The `offers` to cases that were ineligible, or that had already completed."""
        invitation = self.offers.invitation
        too_late = np.arange(len(invitation)) > self.answered[invitation]
        return np.asarray((self.invitations.outcome[invitation] == INELIGIBLE) | too_late)

    @property
    def skipped(self) -> Mask:
        """The invited cases with an unused complete that no correction or review has settled."""
        invited = self.invitations
        unsettled = (invited.claimed_in > invited.corrected_in) & ~invited.stays_ineligible
        unsettled[unsettled] = ~np.isin(invited.code[unsettled], REVOKING)
        return np.asarray(unsettled)

    @property
    def too_late(self) -> Mask:
        """The invited cases whose complete came too late to count."""
        return np.asarray((self.invitations.outcome == COMPLETE) & ~self.counted)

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
    def latest_is_open(self) -> Mask:
        """The invited cases whose latest offer's window has not closed."""
        return ~self.window_closed[self.offers.batch[self.invitations.latest]]

    @property
    def takes_late_completes(self) -> bool:
        """Whether a complete after its window could still turn up and count."""
        all_in = self.closed_on and (self.heard_through >= np.datetime64(self.closed_on)).all()
        return self.study.pay_late and not all_in

    @property
    def last_day(self) -> date | None:
        """The latest date of a batch, a reminder or an import."""
        if not len(self.batches):
            return None
        reminded = map(date.fromisoformat, self.reminders.mailings.date)
        return max(self.batch_days[-1].item(), self.last_import or date.min, *reminded)

    @property
    def risk_taken(self) -> float:
        """The overspend risk used so far. A new budget, or a batch after the last, starts anew."""
        studies = [study_in(text) for text in self.designs.study_file[:-1]] + [self.study]
        since = 0
        for amendment, (old, new) in enumerate(pairwise(studies), 1):
            assigned = self.designs.after_batch[amendment]
            reopened = assigned == old.batches and new.batches > old.batches
            if new.budget != old.budget or reopened:
                since = assigned
        return float(self.batches.risk[since:].sum())

    def count(self, which: Mask | None = None) -> Floats:
        """Count the `offers`, or some of them, by (batch, group, offer)."""
        made = self.offers
        cell = (made.batch * self.shape[1] + made.group) * self.shape[2] + made.offer
        return np.bincount(cell, which, np.prod(self.shape)).reshape(self.shape).astype(float)

    def by_group(self, which: Mask | None = None) -> Places:
        """Count the invited cases, or some of them, by group."""
        return np.bincount(self.invitations.group, which, len(self.groups)).astype(np.int64)

    def by_offer(self, measure: Callable[[Offer], object]) -> NDArray[Any]:
        """A value for each of `Study.all_offers`, as an array to index."""
        return np.array([measure(offer) for offer in self.study.all_offers], dtype=object)

    def promised(self, rows: Places) -> Floats:
        """The promises of some of the `offers`, to compare. Sums are made from exact amounts."""
        return self.by_offer(lambda offer: offer.promised).astype(float)[self.offers.offer[rows]]

    def chances(self, rows: Places, after: int = -1) -> Floats:
        """The logged chances (row, offer) behind some of the `offers`.

        They are all first offers, or all follow-ups `after` one offer on the menu.
        """
        made, choice = self.offers, self.study.follows == after
        chances: Floats = self.probabilities[:, :, choice][made.batch[rows], made.group[rows]]
        for index in np.flatnonzero(pd.notna(made.chances[rows])):
            chances[index] = json.loads(made.chances[rows[index]])
        return chances


@lru_cache(maxsize=4)  # one command reads the same design several times
def study_in(text: str) -> Study:
    return Study.from_toml(text, Path("the ledger's design"))
