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

from bayesbandit._util.arrays import Places
from bayesbandit._util.names import fold, listing
from bayesbandit.field.contacts.contact_columns import (
    IN_ONE_COLUMN,
    IN_SEVERAL_COLUMNS,
    what_it_holds,
)
from bayesbandit.field.ledger.schema import Entry, read
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.tables.table import Table, header_key

type Prints = dict[str, NDArray[np.uint16]]  # by detail, one for each case; 0 where there is none

_VALUES = 2**16 - 1
_BY_CHANCE = 1e-3  # matches less likely than this are no coincidence
_MANY_CASES = 10


def prints_of(table: Table, named: Sequence[str] = ()) -> Prints:
    """For each row of a frame, and each identifying detail that the frame has."""
    return {
        detail: prints_for(texts_of(table, headers))
        for detail, headers in details_in(table, named).items()
    }


def texts_of(table: Table, headers: Sequence[str]) -> NDArray[Any]:
    """A detail for each row, without letter case or spaces."""
    texts = np.full(len(table), "", dtype=object)
    for column in map(table.glance, headers):
        texts += column.spread([fold(text).replace(" ", "") for text in column.texts()])
    return texts


def prints_for(texts: NDArray[Any]) -> NDArray[np.uint16]:
    return np.array([_bits(text) for text in texts], dtype=np.uint16)


def details_in(table: Table, named: Sequence[str]) -> dict[str, list[str]]:
    """The columns of each detail. Others count if they hold e-mails, or are `named` and distinct.

    A column of few values, such as a diagnosis, could be read back from its prints.
    """
    headers = sorted(table.cells.columns[~table.cells.columns.duplicated(keep=False)], key=fold)
    details = {
        detail: [header for header in headers if what_it_holds(header) in kinds]
        for detail, kinds in IN_SEVERAL_COLUMNS.items()
    }
    for kind, detail in IN_ONE_COLUMN.items():
        for place, header in enumerate([h for h in headers if what_it_holds(h) == kind], 1):
            details[detail if place == 1 else f"{detail} {place}"] = [header]
    for header in [header for header in headers if not what_it_holds(header)]:
        cells = table.cells[header]
        is_distinct = header in named and cells.nunique() > max(len(cells) / 2, _MANY_CASES)
        if is_distinct or holds_emails(cells):
            details[header_key(header)] = [header]
    return {detail: columns for detail, columns in details.items() if columns}


def holds_emails(cells: pd.Series) -> bool:
    return bool(cells.head(200).astype(str).str.fullmatch(r"\s*\S+@\S+\.\w+\s*").mean() > 0.5)


def _bits(text: str) -> int:
    digest = hashlib.blake2s(text.encode(errors="replace"), digest_size=4).digest()
    return 1 + int.from_bytes(digest) % _VALUES if text else 0


def by_case(prints: Prints, rows: Places) -> Prints:
    """Put a frame's prints in the order of the cases. `rows` is each case's row, or −1."""
    return {detail: np.append(own, np.uint16(0))[rows] for detail, own in prints.items()}


def stored(database: sqlite3.Connection, state: StudyState) -> Prints:
    """What the ledger remembers of each case. Later rows overrule earlier ones."""
    prints: Prints = {}
    for row in read(database, "fingerprints").itertuples():
        cases = pd.Index(state.case_positions).get_indexer(np.frombuffer(row.positions, "<u4"))
        own = prints.setdefault(row.detail, np.zeros(len(state.case_ids), np.uint16))
        own[cases] = np.frombuffer(row.prints, "<u2")
    return prints


def store(entry: Entry, positions: Places, prints: Prints) -> None:
    """Remember the prints that are not 0, for the cases at these positions."""
    for detail, own in prints.items():
        if (some := own > 0).any():
            entry.add_row(
                "fingerprints",
                detail=detail,
                positions=positions[some].astype("<u4").tobytes(),
                prints=own[some].astype("<u2").tobytes(),
            )


def doubt_about(known: Prints, now: Prints, case_ids: pd.Index) -> str | None:
    """Why the details `now` seem to belong to other people; None if they do not."""
    shared, mostly_new = [detail for detail in known if detail in now], []
    for detail in shared:
        before, after = known[detail], now[detail]
        compared = (before > 0) & (after > 0)
        changed = compared & (before != after)
        lost = np.unique(before[(before > 0) & (before != after)])
        moved = changed & np.isin(after, lost)
        if moved.any() and _beyond_chance(int(moved.sum()), int(changed.sum()), len(lost)):
            return (
                f"{moved.sum():,} cases have the {detail} that another case had before, as happens "
                f"when ids are row numbers and the rows are sorted: {listing(case_ids[moved], 5)}"
            )
        if compared.sum() >= _MANY_CASES:
            mostly_new.append(changed.sum() > compared.sum() / 2)
    if mostly_new and all(mostly_new):
        return "most cases have other contact details than before, as in another study's frame"
    return None


def _beyond_chance(moved: int, changed: int, lost: int) -> bool:
    from scipy.special import bdtrc

    # The cap keeps a verdict possible in frames so large that every value has been lost by someone.
    return bool(bdtrc(moved - 1, changed, min(lost / _VALUES, 0.99)) < _BY_CHANCE)
