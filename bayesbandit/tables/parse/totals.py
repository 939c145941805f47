"""Rows that sum up other rows, which would count people twice. Their name or their sums tell."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats, Mask
from bayesbandit._util.display import log
from bayesbandit._util.errors import argument
from bayesbandit._util.names import fold, listing
from bayesbandit.tables.parse import numbers
from bayesbandit.tables.table import Table

_TOTAL = re.compile(
    r"(grand |sub-? ?)?(totals?|totale|totaal|sum|summe|gesamt(summe|ergebnis)?|insgesamt):?"
)
_ALL = re.compile(r"all( (persons|people|ages|groups|respondents|arms))?|overall|.*\btotal\b.*")
# Sums can agree by chance: in small counts, and in a single row among many.
_FEWEST_PEOPLE, _FEW_LEVELS, _MOST_LEVELS = 20, 20, 1000


def without_totals(table: Table, names: Sequence[str], from_counts: bool = False) -> Table:
    """Refuse or drop rows labelled "Total" or the like, in the first column or one of these.

    In a table `from_counts`, "All" beside other labels is one too.
    """
    first = [name for name in table.cells.columns[:1] if table.cells.columns.is_unique]
    for name in dict.fromkeys([*first, *names]) if table.options.totals != "keep" else ():
        column = table.glance(name)
        totals = column.matches(lambda text: _TOTAL.fullmatch(text.casefold()))
        if from_counts and not (wider := column.matches(lambda t: _ALL.fullmatch(fold(t)))).all():
            totals |= wider
        table = _without(table, name, totals, "looks like a totals row")
    return table


def without_sums(whole: Table, keys: Sequence[str], counts: Sequence[str]) -> Table:
    """Refuse or drop totals in a table of `counts`, told by their sums as well as their name.

    A label's counts must be the sums of other labels' for every combination of the other `keys`,
    the first of which is the amount. The last row need only be the sum of all the rest.
    """
    table = without_totals(whole, keys, from_counts=True)
    if table.options.totals == "keep" or table.cells.empty:
        return table
    keys, counts = list(map(table.header, keys)), list(map(table.header, counts))
    sizes = _sizes(whole, counts)
    is_data = whole.cells.index.isin(table.cells.index)
    if (sizes[~is_data] == sizes[is_data].sum()).all(axis=1).any():
        return table  # a total that was named adds up, so any other sum is chance
    sign = "has counts that are the sums of other rows'"
    for name in [name for name in table.unique_headers if name not in counts]:
        while (rows := _sums_in(table, name, keys, counts)).any():
            table = _without(table, name, rows, sign)
    sizes = _sizes(table, counts).to_numpy()
    is_a_sum = (
        len(table) > 2
        and sizes[-1].max() >= _FEWEST_PEOPLE
        and (sizes[:-1].sum(axis=0) == sizes[-1]).all()
    )
    return _without(table, keys[0], (np.arange(len(table)) == len(table) - 1) & is_a_sum, sign)


def _sizes(table: Table, counts: list[str]) -> pd.DataFrame:
    return pd.DataFrame({name: numbers.counts_or_zeros(table.glance(name)) for name in counts})


def _without(table: Table, name: str, totals: Mask, sign: str) -> Table:
    if table.options.totals is None:
        table.refuse(
            name,
            totals,
            f"{sign}. Use {argument('totals', 'drop')} to leave such rows out, or "
            f"{argument('totals', 'keep')} if it is an ordinary label.",
        )
    elif totals.any():
        log.warning("Left out totals in row %s.", listing(table.cells.index[totals]))
    return table.where(~totals)


def _sums_in(table: Table, name: str, keys: list[str], counts: list[str]) -> Mask:
    """The rows of the first label in a column that sums up others."""
    column, none = table.glance(name), np.zeros(len(table), bool)
    if not 2 <= len(column.values) <= _MOST_LEVELS:
        return none
    may_be_a_label = ~numbers.readable(column) | (name in keys[1:])
    if not may_be_a_label.any():
        return none
    sizes = _sizes(table, counts)
    by_level = sizes.groupby(column.codes).sum().to_numpy()
    for level, parts in _levels_and_parts(by_level):
        if not may_be_a_label[level] or by_level[level].max() < _FEWEST_PEOPLE:
            continue
        rows, in_parts = column.codes == level, np.isin(column.codes, parts)
        cells = [table.glance(key).map(fold) for key in keys if key != name] or [none]
        if len(parts) == 1:  # the same people twice, as by sex and then by age
            per_cell = pd.DataFrame(cells).T[rows].value_counts()
            is_telling = name not in keys and len(per_cell) > 1 and per_cell.min() > 1
        else:
            is_of_all = len(parts) == len(by_level) - 1
            beats_chance = len(by_level) <= _FEW_LEVELS or is_of_all or rows.sum() > 1
            is_telling = beats_chance and in_parts.sum() > rows.sum()
        differences = sizes.mul(in_parts - rows.astype(int), axis=0).groupby(cells).sum()
        if is_telling and not differences.to_numpy().any():
            return np.asarray(rows)
    return none


def _levels_and_parts(sizes: Floats) -> Iterator[tuple[int, list[int]]]:
    """Each level that is as large as all the others, or as some just before or after it."""
    running = np.vstack([np.zeros(sizes.shape[1]), sizes.cumsum(axis=0)])
    reached_at = {tuple(sums): index for index, sums in enumerate(running)}
    for level, size in enumerate(sizes):
        if (2 * size == running[-1]).all():
            yield level, [other for other in range(len(sizes)) if other != level]
        start = reached_at.get(tuple(running[level] - size), level)
        stop = reached_at.get(tuple(running[level + 1] + size), level + 1)
        for parts in (range(start, level), range(level + 1, stop)):
            if parts:
                yield level, list(parts)
