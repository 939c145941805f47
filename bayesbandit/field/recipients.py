"""Ask before money goes to an address or account that may not be the case's own."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit.arrays import Mask, Places
from bayesbandit.consent import Consent, confirm
from bayesbandit.field.contact_columns import what_it_holds
from bayesbandit.field.fingerprints import Prints, details_in, prints_for, texts_of
from bayesbandit.field.state import StudyState
from bayesbandit.names import listing
from bayesbandit.tables.table import Table
from bayesbandit.tables.values import MISSING

_EXAMPLES = 3


def columns_among(headers: Iterable[str]) -> list[str]:
    """Those that a payment could be sent to."""
    return [name for name in headers if what_it_holds(name) in ("email", "paypal", "account")]


def confirm_recipients(
    frame: Table,
    columns: Sequence[str],
    known: Prints,
    state: StudyState,
    cases: Places,
    rows: Places,
    yes: Consent,
) -> None:
    """Question some `cases`' recipients. `rows` has every case's row in the frame, or −1."""
    cases = cases[rows[cases] >= 0]
    ids, row = state.case_ids[cases], rows[cases]
    detail_in = {headers[0]: detail for detail, headers in details_in(frame, columns).items()}
    for column in columns:
        texts, before = texts_of(frame, [column]), known.get(detail_in.get(column, ""))
        filled = ~pd.Index(texts[row]).isin(MISSING)
        if before is None and filled.any():
            pairs = map("{}: {}".format, ids[filled], texts[row[filled]])
            confirm(
                yes,
                f"The ledger has never seen the column {column!r} of {frame.source}, so cannot "
                f"tell whether each row is that case's own: {listing(pairs, _EXAMPLES)}.",
                "Have you checked that it is not a row off, or sorted apart from the ids?",
            )
        shared = _is_shared(texts)[row]
        if before is not None:
            shared[shared] = prints_for(texts[row[shared]]) != before[cases[shared]]
        if shared.any():
            confirm(
                yes,
                f"In {frame.source}, {shared.sum():,} case(s) share their {column!r} with another "
                f"case, and did not at the start, as happens when a cell is filled down: "
                f"{listing(ids[shared], 5)}. Their money would go to "
                f"{listing(dict.fromkeys(texts[row[shared]]), _EXAMPLES)}.",
                "Is one recipient to be paid for several cases?",
            )


def to_remember(
    frame: Table, columns: Sequence[str], known: Prints, now: Prints, rows: Places
) -> Prints:
    """The prints of some columns' details, for the cases that have none yet.

    A value that cases share is left out, or it would count as shared from the start.
    """
    news = {}
    for detail, headers in details_in(frame, columns).items():
        if detail in now and set(headers) <= set(columns):
            prints = now[detail] * (known.get(detail, 0) == 0)
            if prints.any():
                news[detail] = prints * ~_is_shared(texts_of(frame, headers))[rows]
    return news


def _is_shared(texts: NDArray[Any]) -> Mask:
    values = pd.Index(texts, dtype=object)
    return np.asarray(values.duplicated(keep=False) & ~values.isin(MISSING))
