"""Join names and addresses, which the ledger does not hold, to offers and payouts."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bayesbandit._util.consent import Consent, confirm
from bayesbandit._util.display import amount_text, log
from bayesbandit._util.errors import InputError, argument, command
from bayesbandit._util.names import as_names, fold, listing
from bayesbandit.field.contacts import checksums
from bayesbandit.field.contacts.columns import destinations, payable_columns, what_it_holds
from bayesbandit.field.ledger import connection
from bayesbandit.field.ledger.arrival_state import read_state
from bayesbandit.field.ledger.schema import Entry
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.frames.columns import groups_in, read_frame, read_with_ids
from bayesbandit.study.groups import label
from bayesbandit.tables.parse.values import MISSING
from bayesbandit.tables.read import Source
from bayesbandit.tables.table import ReadOptions, header_key

_QUALTRICS_FIELDS = {"FirstName": "first name", "LastName": "last name", "Email": "email"}


class Contacts:
    """A frame's contact details, for a `Campaign` to join to offers, reminders and payouts.

    Parameters
    ----------
    frame : path or pandas.DataFrame
    case_id : str
        The frame's column of ids.
    columns : list of str
        Columns to copy besides names, e-mail and postal addresses and phone numbers.
    qualtrics : bool
        Give a Qualtrics contact list: FirstName, LastName, Email, ExternalDataReference, and
        as embedded data the amount and, for named offers and follow-ups, their terms.
    is_export : bool
        It is a survey's export, in which a row may have no id, or the id of another row.
    read : ReadOptions, optional
    """

    def __init__(
        self,
        frame: Source,
        *,
        case_id: str = "case_id",
        columns: Sequence[str] = (),
        qualtrics: bool = False,
        is_export: bool = False,
        read: ReadOptions | None = None,
    ) -> None:
        self.table, self.ids = (read_with_ids if is_export else read_frame)(
            frame, case_id, [], read
        )
        self.qualtrics = qualtrics
        self.named = [self.table.header(name) for name in as_names(columns)]
        others = [name for name in self.table.cells if name != self.table.header(case_id)]
        self.copied = [name for name in others if name in self.named or what_it_holds(name)]
        self._in_doubt = self._keep_one_row_each() if is_export else set()
        if not self.copied:
            log.warning(
                "%s has no column that looks like a name or an address. Name those to copy with "
                "%s: %s.",
                self.table.source,
                argument("columns"),
                listing(others),
            )

    def _keep_one_row_each(self) -> set[str]:
        """Keep each id's fullest row. Gives the ids whose rows name different recipients."""
        columns = map(self.table.column, self.copied)
        cells = pd.DataFrame({c.name: c.spread(c.texts()) for c in columns}, range(len(self.ids)))
        cells = cells.where(cells != "")[self.ids != ""]
        ids = pd.Series(self.ids)[cells.index]
        payable = cells[list({*payable_columns(self.table, self.copied), *self.named})]
        differ = (payable.groupby(ids).nunique() > 1).any(axis="columns")
        kept = np.isin(range(len(self.ids)), cells.count(axis="columns").groupby(ids).idxmax())
        self.table, self.ids = self.table.where(kept), self.ids[kept]
        return set(differ.index[differ])

    def check(
        self,
        database: sqlite3.Connection,
        state: StudyState,
        to_join: pd.DataFrame,
        remember: bool,
        yes: Consent,
        paid_by: str | None = None,
    ) -> None:
        """Refuse a frame whose ids no longer mean the same people as in the ledger.

        If the table `to_join` is a payout, also ask about its recipients: those in the column that
        it is `paid_by`, or else in any that could serve.
        """
        rows = self.ids.get_indexer(state.case_ids)
        has_groups = state.group_columns and all(map(self.table.has, state.group_columns))
        if has_groups and not state.study.arrivals:  # a survey may ask them again, in other words
            self._check_groups(state, rows)
        now = checksums.compute(self.table, self.named)
        details = checksums.DetailCheck(database, state, self.table, now, rows)
        if (doubt := details.mismatch()) and state.study.arrivals:  # it has no frame to go back to
            confirm(yes, f"In {self.table.source}, {doubt}.", "Should money go where it says?")
        elif doubt:
            raise InputError(
                f"In {self.table.source}, {doubt}. Use the frame that the study began with. If "
                "this one is right, register it with "
                f"{command('amend(frame=...)', 'field amend --frame')}."
            )
        if "payout" in to_join:
            columns = [paid_by] if paid_by else destinations(self.table, self.copied)
            cases = state.case_ids.get_indexer(to_join.case_id)
            vouched = details.confirm_recipients(columns, cases, yes)
        else:  # an e-mail address is borne out by the answer to an invitation; an account is not
            vouched = [name for name in self.copied if what_it_holds(name) == "email"]
        if remember:
            harmless = set(self.copied) - set(payable_columns(self.table, self.copied))
            news = details.unseen([*harmless, *vouched])
            checksums.store(Entry.latest(database), state.case_positions, news)

    def _check_groups(self, state: StudyState, rows: np.ndarray) -> None:
        codes, groups = groups_in(self.table, state.group_columns)
        known = pd.Index(map(fold, state.groups)).get_indexer([fold(label(g)) for g in groups])
        differs = (rows >= 0) & (np.append(known[codes], -1)[rows] != state.case_groups)
        if differs.any():
            raise InputError(
                f"{self.table.source} puts {differs.sum():,} case(s) in another group than the "
                f"ledger does: {listing(state.case_ids[differs], 5)}. Its ids may no longer mean "
                "the same people, as happens when they are row numbers and the rows are sorted. "
                "Use the frame that the study began with."
            )

    def details(self, rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        """Some of the frame's columns, for some rows with a case_id."""
        row = self.ids.get_indexer(rows.case_id)
        if (row < 0).any():
            lacking = listing(rows.case_id[row < 0])
            raise InputError(f"{self.table.source} lacks these cases: {lacking}.")
        if doubtful := sorted(self._in_doubt.intersection(rows.case_id)):
            raise InputError(
                f"{self.table.source} has rows with different recipients for {listing(doubtful)}. "
                "Delete the wrong ones."
            )
        columns = map(self.table.column, names)
        return pd.DataFrame({c.name: c.spread(c.texts())[row] for c in columns}, rows.index)

    def joined_to(self, rows: pd.DataFrame, yes: Consent = False) -> pd.DataFrame:
        """Rows with a case_id, and beside them their cases' contact details."""
        details = self.details(rows, self.copied)
        if self.qualtrics:
            rows, details = self._contact_list(rows, details), details[self.named]
        taken = set(map(header_key, rows))
        renamed = details.rename(columns=lambda n: f"frame_{n}" if header_key(n) in taken else n)
        joined = pd.concat([rows, renamed], axis="columns")
        return _as_qualtrics_takes_it(joined, yes) if self.qualtrics else joined

    def _contact_list(self, rows: pd.DataFrame, details: pd.DataFrame) -> pd.DataFrame:
        fields = {}
        for field, kind in _QUALTRICS_FIELDS.items():
            if headers := [name for name in details if what_it_holds(name) == kind]:
                fields[field] = details[headers[0]]
        if "Email" not in fields:
            source = self.table.source
            raise InputError(f"A Qualtrics contact list needs a column Email in {source}.")
        listed = pd.DataFrame(
            fields | {"ExternalDataReference": rows.case_id, "amount": rows.amount}
        )
        if "reminder" in rows:
            return listed.join(rows.loc[:, "reminder":])
        if "earlier" in rows or (
            "offer" in rows and (rows.offer != rows.amount.map(amount_text)).any()
        ):
            # The amount alone does not say what a named offer or a follow-up is.
            terms = rows.loc[:, "offer":]
            return listed.join(terms if "earlier" in terms else terms.drop(columns="attempt"))
        return listed


def _as_qualtrics_takes_it(listed: pd.DataFrame, yes: Consent) -> pd.DataFrame:
    """Drop blank addresses and empty columns, for which Qualtrics rejects a whole list."""
    if (lacking := listed.Email.map(fold).isin(MISSING)).any():
        doubt = (
            f"{lacking.sum():,} case(s) have no e-mail address, so cannot be on the list: "
            f"{listing(listed.ExternalDataReference[lacking])}. They stay in the ledger, and "
            f"asking again for that date without {argument('qualtrics')} shows them."
        )
        confirm(yes, doubt, "Will you reach them another way?")
        listed = listed[~lacking]
    filled = (listed.notna() & (listed != "")).any()
    return listed.loc[:, filled] if len(listed) else listed


def with_contacts(
    rows: pd.DataFrame,
    frame: Source,
    *,
    case_id: str = "case_id",
    columns: Sequence[str] = (),
    qualtrics: bool = False,
    read: ReadOptions | None = None,
    yes: Consent = False,
) -> pd.DataFrame:
    """Join names and addresses to offers or to a payout that you already have.

    Parameters
    ----------
    rows : pandas.DataFrame
        From `Campaign.assign` or `Campaign.pay`. Such a table knows its ledger, and the frame is
        checked against that. One that was read back from a file does not.
    frame, case_id, columns, qualtrics, read
        As for `Contacts`.
    yes : bool
        Agree that a Qualtrics list leaves out cases without an e-mail address, or that a payout
        goes to recipients that the ledger doubts.

    Returns
    -------
    pandas.DataFrame
    """
    contacts = Contacts(frame, case_id=case_id, columns=columns, qualtrics=qualtrics, read=read)
    if "ledger" in rows.attrs:
        with connection.opened(Path(rows.attrs["ledger"])) as database:
            contacts.check(database, read_state(database), rows, remember=False, yes=yes)
    return contacts.joined_to(rows, yes)
