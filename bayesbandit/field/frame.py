"""The user's frame. Of its columns, only ids and groups go into the ledger."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbandit.errors import InputError
from bayesbandit.field.fingerprints import Prints, by_case, prints_of, store
from bayesbandit.field.schema import Entry
from bayesbandit.groups import Group, labelled
from bayesbandit.names import fold, suggestion
from bayesbandit.tables import values
from bayesbandit.tables.read import Source, read_table, without_totals
from bayesbandit.tables.table import ReadOptions, Table


def read_frame(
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
    prints: Prints  # of their contact details, in the same order


def read_cases(
    source: Source,
    names: list[str] | None,
    case_id: str,
    columns: Sequence[str],
    read: ReadOptions | None,
) -> Cases:
    """Each case's group, among the `names` if any. The order of rows makes no difference."""
    table, ids = read_frame(source, case_id, columns, read)
    if not len(table):
        raise InputError(f"{table.source} has no cases.")
    if len(names or []) <= 1 and list(columns) == ["group"] and not table.has("group"):
        only = names[0] if names else "all"
        return _sorted(table, pd.Series(only, ids, dtype=object), {only: (only,)})
    codes, distinct = groups_in(table, columns)
    found = labelled(distinct)
    names = names or [name for name, levels in found.items() if any(levels)]
    known = {fold(name): name for name in names}
    for code, (name, levels) in enumerate(found.items()):
        if fold(name) not in known or not any(levels):
            which = f" With the other group columns it makes {name!r}." * (len(columns) > 1)
            problem = f"is not a group of the study.{which} {suggestion(name, names)}"
            table.fail(columns[0], codes == code, problem)
    named = {known[fold(name)]: levels for name, levels in found.items()}
    groups = np.array(list(named), dtype=object)[codes]
    return _sorted(table, pd.Series(groups, ids, dtype=object), named)


def groups_in(table: Table, columns: Sequence[str]) -> tuple[np.ndarray, list[Group]]:
    """Each row's place among the distinct groups, and those groups."""
    by_column = pd.DataFrame({name: values.labels(table.column(name)) for name in columns})
    codes = by_column.groupby(list(by_column), sort=False).ngroup().to_numpy()
    return codes, list(by_column.drop_duplicates().itertuples(index=False, name=None))


def _sorted(table: Table, groups: pd.Series, levels: dict[str, Group]) -> Cases:
    order = groups.index.argsort()
    return Cases(groups.iloc[order], levels, by_case(prints_of(table), order))


def add_cases(entry: Entry, cases: Cases, which: np.ndarray, names: list[str]) -> None:
    """Put some of the cases into the ledger. `names` are the study's groups, in order."""
    (last,) = entry.database.execute("SELECT coalesce(max(position), 0) FROM cases").fetchone()
    positions, groups = last + 1 + np.arange(len(which)), cases.groups.iloc[which]
    entry.add_rows(
        "cases",
        position=positions.tolist(),
        case_id=groups.index.tolist(),
        group_id=pd.Index(names, dtype=object).get_indexer(groups).tolist(),
    )
    store(entry, positions, by_case(cases.prints, which))
