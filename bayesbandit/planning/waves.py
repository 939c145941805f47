"""The possible next waves that designs are tried on."""

import numpy as np
import pandas as pd

from bayesbandit.errors import InputError, fold
from bayesbandit.numerics.jit import Floats
from bayesbandit.study import Study
from bayesbandit.tables import numbers, values
from bayesbandit.tables.read import Source, read_table
from bayesbandit.tables.table import ReadOptions


def read_truth(source: Source, study: Study, read: ReadOptions | None) -> Floats:
    """Rates as (world, group, amount), from a table with a row for each."""
    table = read_table(source, ["world", "group", "amount", "rate"], read)
    if not len(table):
        raise InputError(f"{table.source} has no rows of data.")
    rate = numbers.numbers(table.column("rate"))
    table.refuse("rate", (rate < 0) | (rate > 1), "is not a rate from 0 to 1.")
    worlds = (
        values.labels(table.column("world")) if table.has("world") else np.full(len(table), "1")
    )
    if table.has("group") or len(study.groups) > 1:
        groups = list(map(fold, values.labels(table.column("group"))))
    else:
        groups = list(map(fold, study.groups)) * len(table)
    cells = pd.MultiIndex.from_arrays([worlds, groups, numbers.numbers(table.column("amount"))])
    table.refuse("amount", cells.duplicated(), "is given twice for this world and group.")
    names = sorted(set(worlds), key=values.natural_order)
    wanted = pd.MultiIndex.from_product([names, map(fold, study.groups), map(float, study.amounts)])
    rates = (
        pd.Series(rate, cells).reindex(wanted).to_numpy().reshape(len(names), len(study.groups), -1)
    )
    for world, group, amount in np.argwhere(np.isnan(rates) & np.array(study.offered))[:1]:
        raise InputError(
            f"{table.source} has no rate for group {list(study.groups)[group]!r} at amount "
            f"{study.amounts[amount]} in world {names[world]}."
        )
    return np.asarray(np.nan_to_num(rates))
