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
from bayesbandit.tables.table import Table

MAX_HOUSEHOLD = 50
_WIDEST_WEIGHTS = 1e9  # the ratio of the largest design weight to the smallest


def groups_in(table: Table, columns: Sequence[str]) -> tuple[Ints, list[Group]]:
    """Each row's place among the distinct groups, and those groups."""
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
    own = table.column(column)
    texts = ["" if fold(text) in values.MISSING else fold(text) for text in own.texts()]
    values.ids(own)  # refuses numbers that have lost digits, which would merge households
    names = own.spread(texts)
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
