"""The user's frame. Ids and groups go into the ledger; all else is joined only on the way out."""

import sqlite3
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesbandit.errors import InputError, fold, listing, suggestion
from bayesbandit.field.ledger import append
from bayesbandit.tables import values
from bayesbandit.tables.read import Source, read_table, without_totals
from bayesbandit.tables.table import ReadOptions, Table, header_key

_CONTACT_FIELDS = {
    "FirstName": ["firstname", "givenname"],
    "LastName": ["lastname", "surname", "familyname"],
    "Email": ["email", "e-mail", "emailaddress", "e-mailaddress"],
}


def _read(
    source: Source, case_id: str, others: Sequence[str], read: ReadOptions | None
) -> tuple[Table, pd.Index]:
    table = without_totals(read_table(source, [case_id, *others], read), [case_id])
    ids = pd.Index(values.ids(table.column(case_id)), dtype=object)
    table.refuse(case_id, np.asarray(ids == ""), "has no id. Every case needs one.")
    table.refuse(case_id, ids.duplicated(), "is an id that an earlier row has too.")
    return table, ids


def read_cases(
    source: Source,
    names: list[str] | None,
    case_id: str,
    columns: Sequence[str],
    read: ReadOptions | None,
) -> pd.Series:
    """Each case's group, by id, among the `names` if any. The order of rows makes no difference."""
    table, ids = _read(source, case_id, columns, read)
    if not len(table):
        raise InputError(f"{table.source} has no cases.")
    if len(names or []) <= 1 and list(columns) == ["group"] and not table.has("group"):
        return pd.Series(names[0] if names else "all", ids, dtype=object).sort_index()
    labels = values.labels(table.column(columns[0]))
    for column in columns[1:]:
        labels = labels + values.JOIN + values.labels(table.column(column))
    codes, found = pd.factorize(labels)
    names = names or list(filter(None, found))
    known = {fold(name): name for name in names}
    if unknown := [label for label in found if fold(label) not in known]:
        which = f" With the other group columns it makes {unknown[0]!r}." * (len(columns) > 1)
        problem = f"is not a group of the study.{which} {suggestion(unknown[0], names)}"
        table.fail(columns[0], labels == unknown[0], problem)
    groups = np.array([known[fold(label)] for label in found], dtype=object)[codes]
    return pd.Series(groups, ids, dtype=object).sort_index()


def append_cases(database: sqlite3.Connection, cases: pd.Series, start: int) -> None:
    positions = range(start, start + len(cases))
    append(
        database,
        "cases",
        position=positions,
        case_id=cases.index.tolist(),
        group_name=cases.tolist(),
    )


def with_contacts(
    rows: pd.DataFrame,
    frame: Source,
    *,
    case_id: str = "case_id",
    qualtrics: bool = False,
    read: ReadOptions | None = None,
) -> pd.DataFrame:
    """Join names and addresses, which the ledger does not hold, to offers or to a payout.

    Parameters
    ----------
    rows : pandas.DataFrame
        From `Campaign.assign` or `Campaign.pay`.
    frame : path or pandas.DataFrame
    case_id : str
        The frame's column of ids.
    qualtrics : bool
        Give a Qualtrics contact list: FirstName, LastName, Email, ExternalDataReference, and
        the amount as embedded data.
    read : ReadOptions, optional

    Returns
    -------
    pandas.DataFrame
    """
    table, ids = _read(frame, case_id, [], read)
    place = ids.get_indexer(rows.case_id)
    if (place < 0).any():
        raise InputError(f"{table.source} lacks these cases: {listing(rows.case_id[place < 0])}.")
    details = {}
    for name in table.cells.columns:
        column = table.column(name)
        if name and name != table.header(case_id):
            details[name] = column.spread(column.texts())[place]
    if qualtrics:
        return _contact_list(rows, details, table.source)
    taken = {header_key(name) for name in rows}
    details = {
        f"frame_{name}" if header_key(name) in taken else name: column
        for name, column in details.items()
        if header_key(name) != "group"
    }
    return pd.concat([rows, pd.DataFrame(details, rows.index)], axis="columns")


def _contact_list(rows: pd.DataFrame, details: dict[str, np.ndarray], source: str) -> pd.DataFrame:
    by_key = {header_key(name): column for name, column in details.items()}
    fields = {
        field: next((by_key[key] for key in keys if key in by_key), None)
        for field, keys in _CONTACT_FIELDS.items()
    }
    if fields["Email"] is None:
        raise InputError(f"A Qualtrics contact list needs a column Email in {source}.")
    # Qualtrics rejects a header with nothing under it.
    present = {field: column for field, column in fields.items() if column is not None}
    return pd.DataFrame({**present, "ExternalDataReference": rows.case_id, "amount": rows.amount})
