"""Ask before money goes to an address or account that may not be the case's own."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit._util.arrays import Ints, Places
from bayesbandit._util.consent import Consent, confirm
from bayesbandit._util.errors import command
from bayesbandit._util.names import listing
from bayesbandit.field.contacts.checksums import (
    Prints,
    details_in,
    holds_emails,
    prints_for,
    texts_of,
)
from bayesbandit.field.contacts.contact_columns import what_it_holds
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.tables.parse.values import MISSING
from bayesbandit.tables.table import Table

_EXAMPLES = 3
_MOST_AT_ONE_ADDRESS = 4  # cases do move in with one another


def columns_among(frame: Table, headers: Iterable[str]) -> list[str]:
    """Those that a payment could be sent to."""
    return [
        name
        for name in headers
        if what_it_holds(name) in ("email", "paypal", "account") or holds_emails(frame.cells[name])
    ]


def confirm_recipients(
    frame: Table,
    columns: Sequence[str],
    known: Prints,
    state: StudyState,
    cases: Places,
    rows: Places,
    yes: Consent,
) -> list[str]:
    """Question some `cases`' recipients, and give the `columns` that are thereby vouched for.

    `rows` has every case's row in the frame, or −1. Street addresses among the columns are
    questioned only if many cases have come to share one.
    """
    cases = cases[rows[cases] >= 0]
    ids, row, vouched = state.case_ids[cases], rows[cases], []
    details, none = details_in(frame, columns), np.zeros(len(rows), np.uint16)
    for column in columns:
        detail = next((name for name, headers in details.items() if column in headers), "")
        is_postal, headers = detail == "address", details.get(detail, [column])
        if column != headers[0]:
            continue
        texts, before = texts_of(frame, headers), known.get(detail, none)[cases]
        filled = ~pd.Index(texts[row], dtype=object).isin(MISSING)
        if 2 * (unseen := filled & (before == 0)).sum() > filled.sum() and not is_postal:
            pairs = map("{}: {}".format, ids[unseen], texts[row[unseen]])
            confirm(
                yes,
                f"The ledger has never seen these in the column {column!r} of {frame.source}, so "
                f"cannot tell whether each is that case's own: {listing(pairs, _EXAMPLES)}.",
                "Have you checked that it is not a row off, or sorted apart from the ids?",
            )
            vouched.append(column)
        shared = _sharing(texts)[row] > (_MOST_AT_ONE_ADDRESS if is_postal else 1)
        shared[shared] = prints_for(texts[row[shared]]) != before[shared]
        if shared.any():
            confirm(
                yes,
                f"In {frame.source}, {shared.sum():,} case(s) share their {column!r} with another "
                f"case, and did not at the start, as happens when a cell is filled down: "
                f"{listing(ids[shared], 5)}. Their money would go to "
                f"{listing(dict.fromkeys(texts[row[shared]]), _EXAMPLES)}. Once a frame is "
                f"registered with {command('amend(frame=...)', 'field amend --frame')}, this is "
                "not asked of it again.",
                "Is one recipient to be paid for several cases?",
            )
    return vouched


def destinations(frame: Table, headers: Iterable[str]) -> list[str]:
    """The columns that could say where a payment goes, by e-mail, account or post."""
    headers = list(headers)
    return [*columns_among(frame, headers), *(n for n in headers if what_it_holds(n) == "street")]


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
                news[detail] = prints * (_sharing(texts_of(frame, headers))[rows] <= 1)
    return news


def _sharing(texts: NDArray[Any]) -> Ints:
    """For each row, how many rows have its value; 0 for a blank."""
    place, distinct = pd.factorize(texts)
    return np.asarray((np.bincount(place) * ~pd.Index(distinct, dtype=object).isin(MISSING))[place])
