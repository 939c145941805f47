"""Read the population's margins from a table."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesbandit._util.errors import InputError
from bayesbandit._util.names import fold, listing
from bayesbandit.study.sections import ROUNDING
from bayesbandit.tables.parse import numbers, values
from bayesbandit.tables.parse.totals import without_totals
from bayesbandit.tables.read import Source, read_table
from bayesbandit.tables.table import ReadOptions

type Margins = dict[str, dict[str, float]]


def read_margins(source: Source, read: ReadOptions | None) -> Margins:
    """Read margins from a row per `level` of each `margin`, with its `share` or `count`."""
    table = read_table(source, ["margin", "level", "share", "count"], read)
    size = "count" if table.has("count") and not table.has("share") else "share"
    if not all(map(table.has, ["margin", "level", size])):
        raise InputError(
            f"{table.source} has the columns {listing(map(repr, table.cells.columns), 6)}. Margins "
            "need a row for each level, with its share or its count, laid out like this:\n"
            "  margin,level,share\n  sex,female,0.51\n  sex,male,0.49\n"
            "A margin is a column of the frame, and its levels are spelled as they are there."
        )
    table = without_totals(table, ["margin", "level"], from_counts=True)
    rows = pd.DataFrame({name: values.labels(table.column(name)) for name in ("margin", "level")})
    without_signs = replace(table, cells=table.cells.replace(r"\s*%\s*$", "", regex=True))
    rows["size"] = sizes = numbers.numbers(without_signs.column(size), whole=size == "count")
    if rows.empty:
        raise InputError(f"{table.source} has no rows of data.")
    for name in ("margin", "level"):
        table.refuse(name, table.column(name).blank(), "is blank. Fill it in on every row.")
    table.refuse(size, sizes <= 0, "is not above zero. Merge that level with another.")
    repeated = rows[["margin", "level"]].map(fold).duplicated().to_numpy()
    table.refuse("level", repeated, "is listed twice.")

    totals = rows.groupby("margin", sort=False)["size"].sum()
    # Counts are all of one population. Shares may be fractions or percents.
    wanted = totals.median() if size == "count" else np.where(totals > 10, 100, 1)
    if (abs(totals / wanted - 1) > ROUNDING).any():
        sums = listing(f"{total:,.6g} for {name!r}" for name, total in totals.items())
        rule = "the same population" if size == "count" else "1 or 100"
        raise InputError(
            f"In {table.source} each margin must sum to {rule}, but they sum to {sums}."
        )
    return {
        str(name): rounded_shares(levels.set_index("level")["size"])
        for name, levels in rows.groupby("margin", sort=False)
    }


def rounded_shares(sizes: pd.Series) -> dict[str, float]:
    """Sizes as shares, short enough for a study file."""
    return {str(name): float(f"{size / sizes.sum():.4g}") for name, size in sizes.items()}
