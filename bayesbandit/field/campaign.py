"""A study in the field."""

import datetime as dt
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from bayesbandit.allocation.setting import prior_for
from bayesbandit.display import log
from bayesbandit.errors import InputError, listing, names_of, settled_seed, whole_number
from bayesbandit.field import amending, assigning, exports, ledger, recording
from bayesbandit.field.books import Books
from bayesbandit.field.frame import append_cases, read_cases
from bayesbandit.field.outcomes import read_outcomes
from bayesbandit.files import PathLike
from bayesbandit.study import Study
from bayesbandit.tables.dates import as_date
from bayesbandit.tables.read import Source
from bayesbandit.tables.table import ReadOptions
from bayesbandit.version import __version__

if TYPE_CHECKING:
    from bayesbandit.field.results import Results
    from bayesbandit.field.status import Status

type Day = dt.date | str


class Campaign:
    """A study in the field, kept in a ledger. Get one from `create` or `open`.

    Each method is one transaction on the file. Nothing is held open or remembered between them.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser().absolute()

    @classmethod
    def create(
        cls,
        path: PathLike,
        study: PathLike | Study,
        frame: Source,
        *,
        case_id: str = "case_id",
        groups: Sequence[str] = (),
        read: ReadOptions | None = None,
    ) -> Self:
        """Start a ledger, with its own copy of the design and the prior.

        Parameters
        ----------
        path : path
            A file that does not exist yet.
        study : path or Study
        frame : path or pandas.DataFrame
            A row per case. Only ids and groups are stored.
        case_id : str
            The frame's column of ids.
        groups : list of str
            Its group columns; by default the one called "group".
        read : ReadOptions, optional
        """
        design = study if isinstance(study, Study) else Study.load(study)
        prior, columns = prior_for(design), names_of(groups) or ["group"]
        cases = read_cases(frame, list(design.groups), case_id, columns, read)
        counts = cases.value_counts()
        if absent := [name for name in design.groups if name not in counts]:
            raise InputError(f"The frame has no case in group {listing(map(repr, absent))}.")
        for name, group in design.groups.items():
            if group.cases not in (None, counts[name]):
                log.warning(
                    "The frame has %d cases in group %r, not the study file's %d.",
                    counts[name],
                    name,
                    group.cases,
                )
        design = replace(
            design,
            groups={name: replace(g, cases=int(counts[name])) for name, g in design.groups.items()},
            seed=settled_seed(design.seed),
        )
        campaign = cls(path)
        with ledger.created(campaign.path) as database:
            about = {
                "prior": prior.to_json(),
                "group_columns": json.dumps(columns),
                "created_by": __version__,
            }
            ledger.append(database, "study", **{name: [value] for name, value in about.items()})
            amending.append_design(database, design, 0, "Created.")
            append_cases(database, cases, 0)
        return campaign

    @classmethod
    def open(cls, path: PathLike) -> Self:
        """Open a ledger that `create` made."""
        campaign = cls(path)
        with ledger.opened(campaign.path):
            return campaign

    def assign(self, on: Day, *, dry_run: bool = False) -> pd.DataFrame:
        """Release the next batch. Asked again for the same date, it gives the same offers.

        Parameters
        ----------
        on : date
            The day that the offers go out.
        dry_run : bool
            Show the offers, but store nothing.

        Returns
        -------
        pandas.DataFrame
            case_id, group, amount, batch, and the probability that the case had of that amount.
        """
        day = as_date(on, "on")
        with self._writing(dry_run) as (database, books):
            if np.datetime64(day) not in books.batch_days:
                _check_running(books)
            return assigning.assign(database, books, day)

    def record(
        self,
        outcomes: Source,
        as_of: Day,
        *,
        case_id: str | None = None,
        outcome: str | None = None,
        date: str | None = None,
        success: object = None,
        skip_invalid: bool = False,
        dry_run: bool = False,
        read: ReadOptions | None = None,
    ) -> recording.Recorded:
        """Take in outcomes. Exports may be cumulative: repeats change nothing.

        Parameters
        ----------
        outcomes : path or pandas.DataFrame
            With case_id, outcome and date; or a Qualtrics, REDCap, ODK or SurveyCTO export.
        as_of : date
            The day of the export. It vouches that all outcomes before that day are in.
        case_id, outcome, date : str, optional
            The columns, where they have other names.
        success : optional
            The value in the `outcome` column that means a complete.
        skip_invalid : bool
            Leave out rows that cannot be recorded, instead of rejecting the import.
        dry_run : bool
            Say what would change, but store nothing.
        read : ReadOptions, optional

        Returns
        -------
        Recorded
        """
        day = as_date(as_of, "as_of")
        rows, source = read_outcomes(
            outcomes, case_id=case_id, outcome=outcome, date=date, success=success, read=read
        )
        with self._writing(dry_run) as (database, books):
            return recording.record(database, books, rows, source, day, skip_invalid)

    def correct(
        self, case_id: str, outcome: str, *, date: Day | None = None, reason: str = ""
    ) -> None:
        """Overrule a case's outcome. This is the only way to undo a complete.

        Parameters
        ----------
        case_id, outcome : str
        date : date, optional
            Of the outcome; needed for a complete.
        reason : str
            Kept in the ledger, and left out of reports.
        """
        day = None if date is None else as_date(date, "date")
        with self._writing() as (database, books):
            recording.correct(database, books, str(case_id).strip(), str(outcome), day, reason)

    def amend(
        self,
        *,
        budget: Decimal | float | str | None = None,
        batches: int | None = None,
        frame: Source | None = None,
        withdraw: Sequence[float] = (),
        case_id: str = "case_id",
        read: ReadOptions | None = None,
    ) -> str:
        """Change the design from the next batch on.

        Parameters
        ----------
        budget, batches : optional
            The new totals.
        frame : path or pandas.DataFrame, optional
            More cases. Those already in the ledger are passed over.
        withdraw : list of float
            Amounts to offer no more.
        case_id, read
            As for `create`.

        Returns
        -------
        str
            What changed.
        """
        with self._writing() as (database, books):
            _check_running(books)
            cases = (
                None
                if frame is None
                else read_cases(frame, list(books.groups), case_id, books.group_columns, read)
            )
            return amending.amend(
                database, books, budget, batches, cases, np.atleast_1d(withdraw).tolist()
            )

    def pay(self, on: Day | None = None) -> pd.DataFrame:
        """Put all that is owed into a new, numbered payout. No case is ever in two.

        Parameters
        ----------
        on : date, optional
            By default, today.

        Returns
        -------
        pandas.DataFrame
            payout, case_id, amount (a Decimal) and currency; empty if nothing is owed.
        """
        day = as_date(on or dt.date.today(), "on")
        with self._writing() as (database, books):
            number, owed = int(books.offers.payout.max(initial=0)) + 1, books.owed
            position = books.offers.position[owed].tolist()
            ledger.append(
                database, "payments", position=position, payout=repeat(number), day=repeat(str(day))
            )
            return exports.payout_table(books, number, owed)

    def payout(self, number: int) -> pd.DataFrame:
        """An earlier payout again, as `pay` gave it."""
        books = self._books()
        made = int(books.offers.payout.max(initial=0))
        if whole_number(number, "A payout's number", 1) > made:
            raise InputError(f"There is no payout {number}; {made} have been made.")
        return exports.payout_table(books, number, books.offers.payout == number)

    def close(self, on: Day) -> None:
        """End the study. No late complete after that day is owed; open windows still run."""
        day = as_date(on, "on")
        with self._writing() as (database, books):
            _check_running(books)
            known = np.concatenate([books.batch_days, books.offers.day[books.counted]])
            if (known > np.datetime64(day)).any():
                raise InputError(
                    f"Cannot close before the last offer or complete, on {known.max()}."
                )
            ledger.append(database, "closure", day=[str(day)])

    def status(self) -> "Status":
        """Money, progress against targets, the projected end, and warnings."""
        from bayesbandit.field.status import status_of

        return status_of(self._books())

    def results(self) -> "Results":
        """Response rates, representativeness and what each amount did: the report's numbers."""
        from bayesbandit.field.results import results_of

        return results_of(self._books())

    def export_cases(self) -> pd.DataFrame:
        """A row per invited case, with all probabilities and a post-stratification weight."""
        return exports.case_table(self._books())

    def export_wave(self, name: str | None = None) -> pd.DataFrame:
        """The closed batches as a past wave for `fit_wta`, named by default for its first day."""
        return exports.wave_table(self._books(), name)

    def _books(self) -> Books:
        with ledger.opened(self.path) as database:
            return Books(database)

    @contextmanager
    def _writing(self, dry_run: bool = False) -> Iterator[tuple[sqlite3.Connection, Books]]:
        with ledger.opened(self.path, write=True) as database:
            yield database, Books(database)
            if dry_run:
                database.execute("ROLLBACK")

    def __repr__(self) -> str:
        return f"<Campaign in {self.path}>"


def _check_running(books: Books) -> None:
    if books.closed_on:
        raise InputError(f"The study was closed on {books.closed_on}.")
