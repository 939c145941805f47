"""The user's frame. Ids and groups go into the ledger; all else is joined only on the way out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbandit.display import amount_text
from bayesbandit.errors import InputError
from bayesbandit.field.schema import Entry
from bayesbandit.groups import Group, labelled
from bayesbandit.names import fold, listing, suggestion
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


class Cases(NamedTuple):
    """A frame's cases."""

    groups: pd.Series  # each case's group, by its name in the study; indexed and sorted by id
    levels: dict[str, Group]  # of each of those groups


def read_cases(
    source: Source,
    names: list[str] | None,
    case_id: str,
    columns: Sequence[str],
    read: ReadOptions | None,
) -> Cases:
    """Each case's group, among the `names` if any. The order of rows makes no difference."""
    table, ids = _read(source, case_id, columns, read)
    if not len(table):
        raise InputError(f"{table.source} has no cases.")
    if len(names or []) <= 1 and list(columns) == ["group"] and not table.has("group"):
        only = names[0] if names else "all"
        return Cases(pd.Series(only, ids, dtype=object).sort_index(), {only: (only,)})
    by_column = pd.DataFrame({name: values.labels(table.column(name)) for name in columns})
    codes = by_column.groupby(list(by_column), sort=False).ngroup().to_numpy()
    found = labelled(by_column.drop_duplicates().itertuples(index=False, name=None))
    names = names or [name for name, levels in found.items() if any(levels)]
    known = {fold(name): name for name in names}
    for code, (name, levels) in enumerate(found.items()):
        if fold(name) not in known or not any(levels):
            which = f" With the other group columns it makes {name!r}." * (len(columns) > 1)
            problem = f"is not a group of the study.{which} {suggestion(name, names)}"
            table.fail(columns[0], codes == code, problem)
    named = {known[fold(name)]: levels for name, levels in found.items()}
    groups = np.array(list(named), dtype=object)[codes]
    return Cases(pd.Series(groups, ids, dtype=object).sort_index(), named)


def add_cases(entry: Entry, groups: pd.Series, names: list[str]) -> None:
    """Put cases into the ledger. `names` are the study's groups, in order."""
    group_ids = pd.Index(names, dtype=object).get_indexer(groups)
    entry.add_rows("cases", case_id=groups.index.tolist(), group_id=group_ids.tolist())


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
        as embedded data the amount and, for named offers, their parts and conditions.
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
    contacts = pd.DataFrame(
        {**present, "ExternalDataReference": rows.case_id, "amount": rows.amount}
    )
    if "offer" in rows and (rows.offer != rows.amount.map(amount_text)).any():
        # The amount alone does not say what a named offer is.
        return contacts.join(rows.loc[:, "offer":].drop(columns="attempt"))
    return contacts
