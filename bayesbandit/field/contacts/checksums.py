"""Notice contact details that have moved between ids, without keeping the details.

The ledger holds 16 bits of a hash of each detail. That is enough to see that a detail has changed,
and too little to recover it: one in 65,536 of all addresses gives the same bits. A corrected
address is a new value, while a re-sorted column turns up the values that other cases have lost.
"""

import hashlib
import sqlite3
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit._util.arrays import Ints, Places
from bayesbandit._util.consent import Consent, confirm
from bayesbandit._util.errors import command
from bayesbandit._util.names import listing
from bayesbandit.field.contacts.columns import detail_texts, details_in
from bayesbandit.field.ledger.schema import Entry, read
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.tables.parse.values import MISSING
from bayesbandit.tables.table import Table

# By detail, one for each case or row; 0 where there is none.
type Checksums = dict[str, NDArray[np.uint16]]

_VALUES = 2**16 - 1
_BY_CHANCE = 1e-3  # matches less likely than this are no coincidence
_MANY_CASES = 10
_EXAMPLES = 3
_MOST_AT_ONE_ADDRESS = 4  # cases do move in with one another


def compute(table: Table, named: Sequence[str] = ()) -> Checksums:
    """The checksums of each identifying detail that a frame has, by row."""
    return {
        detail: _hashed(detail_texts(table, headers))
        for detail, headers in details_in(table, named).items()
    }


def _hashed(texts: NDArray[Any]) -> NDArray[np.uint16]:
    def bits(text: str) -> int:
        digest = hashlib.blake2s(text.encode(errors="replace"), digest_size=4).digest()
        return 1 + int.from_bytes(digest) % _VALUES if text else 0

    return np.array(list(map(bits, texts)), dtype=np.uint16)


def select(checksums: Checksums, rows: Places) -> Checksums:
    """The checksums of some rows, in that order. Row −1 has none."""
    return {detail: np.append(bits, np.uint16(0))[rows] for detail, bits in checksums.items()}


def store(entry: Entry, positions: Places, checksums: Checksums) -> None:
    """Remember the checksums that are not 0, for the cases at these positions in the ledger."""
    for detail, bits in checksums.items():
        if (some := bits > 0).any():
            entry.add_row(
                "fingerprints",
                detail=detail,
                positions=positions[some].astype("<u4").tobytes(),
                prints=bits[some].astype("<u2").tobytes(),
            )


class DetailCheck:
    """A frame's contact details, beside the ledger's checksums of them.

    `checksums` are by row of the frame, and `rows` has each of the study's cases' row, or −1.
    """

    def __init__(
        self,
        database: sqlite3.Connection,
        state: StudyState,
        frame: Table,
        checksums: Checksums,
        rows: Places,
    ) -> None:
        self.frame, self.rows, self.case_ids = frame, rows, state.case_ids
        self.is_of_arrivals = bool(state.study.arrivals)
        self.now, self.known = select(checksums, rows), _stored(database, state)

    def mismatch(self) -> str | None:
        """Why the frame's details seem to belong to other people; None if they do not."""
        mostly_new = []
        for detail in [detail for detail in self.known if detail in self.now]:
            before, after = self.known[detail], self.now[detail]
            compared = (before > 0) & (after > 0)
            changed = compared & (before != after)
            lost = np.unique(before[(before > 0) & (before != after)])
            moved = changed & np.isin(after, lost)
            if moved.any() and _beyond_chance(int(moved.sum()), int(changed.sum()), len(lost)):
                return (
                    f"{moved.sum():,} cases have the {detail} that another case had before, as "
                    "happens when ids are row numbers and the rows are sorted: "
                    f"{listing(self.case_ids[moved], 5)}"
                )
            if compared.sum() >= _MANY_CASES:
                mostly_new.append(changed.sum() > compared.sum() / 2)
        if mostly_new and all(mostly_new):
            return "most cases have other contact details than before, as in another study's frame"
        return None

    def confirm_recipients(self, columns: Sequence[str], cases: Places, yes: Consent) -> list[str]:
        """Question some `cases`' recipients, and give the `columns` that are thereby vouched for.

        Street addresses among the columns are questioned only if many cases have come to share one.
        """
        frame, rows = self.frame, self.rows
        cases = cases[rows[cases] >= 0]
        ids, row, vouched = self.case_ids[cases], rows[cases], []
        details, none = details_in(frame, columns), np.zeros(len(rows), np.uint16)
        for column in columns:
            detail = next((name for name, headers in details.items() if column in headers), "")
            is_postal, headers = detail == "address", details.get(detail, [column])
            if column != headers[0]:
                continue
            texts, before = detail_texts(frame, headers), self.known.get(detail, none)[cases]
            filled = ~pd.Index(texts[row], dtype=object).isin(MISSING)
            if 2 * (unseen := filled & (before == 0)).sum() > filled.sum() and not is_postal:
                pairs = map("{}: {}".format, ids[unseen], texts[row[unseen]])
                confirm(
                    yes,
                    f"The ledger has never seen these in the column {column!r} of {frame.source}, "
                    "so cannot tell whether each is that case's own: "
                    f"{listing(pairs, _EXAMPLES)}.",
                    "Have you checked that it is not a row off, or sorted apart from the ids?",
                )
                vouched.append(column)
            shared = _sharing(texts)[row] > (_MOST_AT_ONE_ADDRESS if is_postal else 1)
            shared[shared] = _hashed(texts[row[shared]]) != before[shared]
            if shared.any() and self.is_of_arrivals:
                confirm(
                    yes,
                    f"In {frame.source}, {shared.sum():,} case(s) share their {column!r} with "
                    f"another case: {listing(ids[shared], 5)}. One person may have taken part "
                    f"twice. To reject a case, use {command('Campaign.finish', 'field finish')}.",
                    "Is one recipient to be paid for several cases?",
                )
            elif shared.any():
                confirm(
                    yes,
                    f"In {frame.source}, {shared.sum():,} case(s) share their {column!r} with "
                    "another case, and did not at the start, as happens when a cell is filled "
                    f"down: {listing(ids[shared], 5)}. Their money would go to "
                    f"{listing(dict.fromkeys(texts[row[shared]]), _EXAMPLES)}. Once a frame is "
                    f"registered with {command('amend(frame=...)', 'field amend --frame')}, this "
                    "is not asked of it again.",
                    "Is one recipient to be paid for several cases?",
                )
        return vouched

    def unseen(self, columns: Sequence[str]) -> Checksums:
        """The checksums of some columns' details, for the cases that have none in the ledger.

        A value that cases share is left out, or it would count as shared from the start.
        """
        news = {}
        for detail, headers in details_in(self.frame, columns).items():
            if detail in self.now and set(headers) <= set(columns):
                checksums = self.now[detail] * (self.known.get(detail, 0) == 0)
                if checksums.any():
                    sharing = _sharing(detail_texts(self.frame, headers))[self.rows]
                    news[detail] = checksums * (sharing <= 1)
        return news

    def changed(self) -> Checksums:
        """The frame's checksums of each detail in which any case's is new."""
        return {
            detail: now
            for detail, now in self.now.items()
            if ((now > 0) & (now != self.known.get(detail, 0))).any()
        }


def _stored(database: sqlite3.Connection, state: StudyState) -> Checksums:
    """What the ledger remembers of each case. Later rows overrule earlier ones."""
    checksums: Checksums = {}
    for row in read(database, "fingerprints").itertuples():
        cases = pd.Index(state.case_positions).get_indexer(np.frombuffer(row.positions, "<u4"))
        bits = checksums.setdefault(row.detail, np.zeros(len(state.case_ids), np.uint16))
        bits[cases[cases >= 0]] = np.frombuffer(row.prints, "<u2")[cases >= 0]  # test runs aside
    return checksums


def _beyond_chance(moved: int, changed: int, lost: int) -> bool:
    """Whether so many `changed` checksums would seldom match one that was `lost`, by luck."""
    from scipy.special import bdtrc

    # The cap keeps a verdict possible in frames so large that every value has been lost by someone.
    return bool(bdtrc(moved - 1, changed, min(lost / _VALUES, 0.99)) < _BY_CHANCE)


def _sharing(texts: NDArray[Any]) -> Ints:
    """For each row, how many rows have its value; 0 for a blank."""
    codes, distinct = pd.factorize(texts)
    return np.asarray((np.bincount(codes) * ~pd.Index(distinct, dtype=object).isin(MISSING))[codes])
