"""Sum rows into cells, banding the columns that have very many values."""

import numpy as np
import pandas as pd

from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError

MAX_CELLS = 50_000
# Continuous columns are banded: as finely as this, and more coarsely while cells are many.
BANDS = [(64, 16), (32, 8), (16, 5), (12, 3)]
COMFORTABLE_CELLS = 3_000


def summed(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for all that differ only in their counts."""
    keys = [key for key in rows if key not in ("trials", "completes")]
    return rows.groupby(keys, observed=True, as_index=False).sum()


def cells_of(rows: pd.DataFrame) -> pd.DataFrame:
    rows = summed(rows)
    parts = [key for key in ("prepaid", "amount") if key in rows]
    continuous = list(rows.select_dtypes(float).columns.difference([*parts, "earlier"]))
    for amount_bands, covariate_bands in BANDS:
        banded = rows.assign(
            **{k: _banded(rows[k], rows.trials, covariate_bands) for k in continuous}
        )
        for part in parts:
            paid = rows[part] > 0  # no payment is never banded with a small one
            banded.loc[paid, part] = _banded(rows[part][paid], rows.trials[paid], amount_bands)
        if "earlier" in rows:  # it moves to the band of the nearest amount
            earlier = np.interp(rows.earlier, np.sort(rows.amount), np.sort(banded.amount))
            banded["earlier"] = rows.earlier.where(rows.earlier <= 0, earlier)
        counts = summed(banded)
        # Clusters make many cells however coarse the bands are.
        comfortable = (
            len(summed(counts.drop(columns="cluster", errors="ignore"))) <= COMFORTABLE_CELLS
        )
        if comfortable and len(counts) <= MAX_CELLS:
            break
    if len(counts) > MAX_CELLS:
        raise InputError(
            f"The data make {len(counts):,} distinct cells; the limit is {MAX_CELLS:,}. "
            "Use fewer group columns or covariates."
        )
    for key in [*continuous, *parts]:
        if (bands := counts[key].nunique()) < rows[key].nunique():
            log.info("Banded the %s values of %s into %s.", rows[key].nunique(), key, bands)
    return counts.astype(dict.fromkeys(counts.select_dtypes("category"), str))


def _banded(column: pd.Series, weights: pd.Series, bands: int) -> pd.Series:
    """Replace values by the means of equally full bands, if there are more values than bands."""
    people = weights.groupby(column).sum()
    if len(people) <= bands:
        return column
    band = ((people.cumsum() - people / 2) / people.sum() * bands).astype(int)
    total = (people * people.index).groupby(band).transform("sum")
    return column.map(total / people.groupby(band).transform("sum"))
