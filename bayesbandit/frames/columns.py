"""Read what a frame says of each case."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit._util.arrays import Floats, Ints, Mask
from bayesbandit._util.errors import InputError
from bayesbandit._util.names import fold
from bayesbandit.study.groups import Group
from bayesbandit.tables.parse import numbers, values
from bayesbandit.tables.parse.totals import without_totals
from bayesbandit.tables.read import Source, read_table
from bayesbandit.tables.table import ReadOptions, Table

MAX_HOUSEHOLD = 50
_WIDEST_WEIGHTS = 1e9  # the ratio of the largest design weight to the smallest


def read_with_ids(
    source: Source, case_id: str, others: Sequence[str], read: ReadOptions | None
) -> tuple[Table, pd.Index]:
    """A table of cases, and its column of ids. It is expected to have the `others` too."""
    table = without_totals(read_table(source, [case_id, *others], read), [case_id])
    return table, pd.Index(values.ids(table.column(case_id)), dtype=object)


def read_frame(
    source: Source, case_id: str, others: Sequence[str], read: ReadOptions | None
) -> tuple[Table, pd.Index]:
    """A frame and its ids, of which every row must have a different one."""
    table, ids = read_with_ids(source, case_id, others, read)
    table.refuse(case_id, np.asarray(ids == ""), "has no id. Every case needs one.")
    table.refuse(case_id, ids.duplicated(), "is an id that an earlier row has too.")
    return table, ids


def groups_in(table: Table, columns: Sequence[str]) -> tuple[Ints, list[Group]]:
    """Each row's index among the distinct groups, and those groups."""
    if not columns:
        return np.zeros(len(table), np.int64), [()]
    by_column = pd.DataFrame({name: values.labels(table.column(name)) for name in columns})
    codes = by_column.groupby(list(by_column), sort=False).ngroup().to_numpy()
    return codes, list(by_column.drop_duplicates().itertuples(index=False, name=None))


def design_weights(table: Table, column: str | None) -> Floats:
    if column is None:
        return np.ones(len(table))
    table.refuse(column, values.missing(table.column(column)), "has no design weight.")
    weights = numbers.numbers(table.column(column))
    table.refuse(
        column,
        weights <= weights.max() / _WIDEST_WEIGHTS,
        "cannot be a design weight, which is above zero. Leave such cases out of the frame.",
    )
    return weights


def household_names(table: Table, column: str | None) -> NDArray[np.object_]:
    """Each row's household, however it is spelled. It is "" for someone who lives alone."""
    if column is None:
        return np.full(len(table), "", dtype=object)
    cells = table.column(column)
    values.ids(cells)  # refuses numbers that have lost digits, which would merge households
    names = cells.map(lambda text: "" if fold(text) in values.MISSING else fold(text))
    sizes = pd.Series(names[names != ""]).value_counts()
    if len(names) > 1 and sizes.empty:
        raise InputError(f"{table.source}, column {column!r} names no household. Check the column.")
    if len(sizes) and sizes.iloc[0] > MAX_HOUSEHOLD:
        raise InputError(
            f"{table.source}, column {column!r}: {sizes.iloc[0]:,} cases have the household "
            f"{sizes.index[0]!r}, and the limit is {MAX_HOUSEHOLD}. Leave the cell blank for "
            "someone who lives alone."
        )
    return names


def numbered(households: NDArray[Any], alone: Mask) -> Ints:
    """Number households from 0. A case that lives alone gets a number to itself."""
    numbers = np.zeros(len(households), np.int64)
    numbers[~alone], shared = pd.factorize(households[~alone], sort=True)
    numbers[alone] = len(shared) + np.arange(alone.sum())
    return numbers
