"""Combine the rows of several files into cells, banding the columns with very many values."""

from collections import Counter

import numpy as np
import pandas as pd

from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, worded
from bayesbandit._util.names import fold, listing
from bayesbandit.tables.parse.values import natural_order
from bayesbandit.wta.data.cells import FIRST_OFFER

MAX_CELLS = 50_000
# Continuous columns are banded: as finely as this, and more coarsely while cells are many.
# Each pair is the bands of an amount, and those of a covariate.
BANDS = [(64, 16), (32, 8), (16, 5), (12, 3)]
COMFORTABLE_CELLS = 3_000


def stacked(files: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Rows by the name of their source, as one table in which each label has one spelling."""
    for column in next(iter(files.values())).filter(regex="^(group|covariate): "):
        _check_alike(column, files)
    rows = pd.concat(files.values(), ignore_index=True)
    rows = rows.fillna({"earlier": FIRST_OFFER}) if "earlier" in rows else rows
    for column in rows.select_dtypes(exclude="number"):
        texts = rows[column].astype(object).fillna("")
        uses = Counter(rows.trials.groupby(texts).sum().to_dict())
        spelling = {fold(text): text for text, _ in reversed(uses.most_common())}
        levels = sorted(spelling.values(), key=natural_order)
        respelled = texts.map({text: spelling[fold(text)] for text in uses})
        rows[column] = pd.Categorical(respelled, levels)
    return rows


def _check_alike(column: str, files: dict[str, pd.DataFrame]) -> None:
    """Refuse a column that files code differently, which would split every group in two."""
    name = column.partition(": ")[2]
    numeric = {source: rows[column].dtype == float for source, rows in files.items()}
    levels = {source: set(map(fold, pd.unique(rows[column]))) for source, rows in files.items()}
    for source, found in levels.items():
        others = set[str]().union(*(levels[other] for other in levels if other != source))
        # A file with one value, such as its mode, may well be the only one to have it.
        apart = not numeric[source] and len(found) > 1 and len(others) > 1 and not found & others
        if apart or len(set(numeric.values())) > 1:
            how = worded("WaveFile(..., recode=...)", "--recode")
            raise InputError(
                f"The files code {name!r} differently: {source} has "
                f"{listing(sorted(found), 4)}, and the others {listing(sorted(others), 4)}. "
                f"Make them agree with {how}."
            )


def check_counted_once(files: dict[str, pd.DataFrame], ledgers: list[str]) -> None:
    """Refuse a ledger whose exported wave is also in one of the other files."""
    for ledger in ledgers:
        totals = files[ledger][["trials", "completes"]].sum()
        for source, rows in files.items():
            waves = rows.groupby("wave", observed=True)[["trials", "completes"]].sum()
            if source not in ledgers and (waves == totals).all(axis=1).any():
                raise InputError(
                    f"{source} has a wave with just the {totals.trials:,} offers and "
                    f"{totals.completes:,} completes of the ledger {ledger}. Give only one of them."
                )


def with_one_curve_if_enough(rows: pd.DataFrame) -> pd.DataFrame:
    """Turn two-part offers into single amounts of known timing, if only one part was ever used."""
    if "prepaid" in rows and not (rows.prepaid.any() and rows.amount.any()):
        timing, amount = "prepaid" if rows.prepaid.any() else "promised", rows.prepaid + rows.amount
        rows = rows.assign(amount=amount, timing=np.where(amount > 0, timing, ""))
        rows = rows.drop(columns="prepaid")
    if "earlier" in rows:
        # Where the one amount was prepaid, a follow-up is a reminder of it.
        reminder = (rows.earlier >= 0) & (rows.timing == "prepaid")
        rows = rows.assign(earlier=rows.amount.where(reminder, rows.earlier))
    return rows


def summed(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for all that differ only in their counts."""
    keys = [key for key in rows if key not in ("trials", "completes")]
    return rows.groupby(keys, observed=True, as_index=False).sum()


def sum_into_cells(rows: pd.DataFrame) -> pd.DataFrame:
    """Sum rows into cells, with continuous columns banded if the cells would be too many."""
    rows = summed(rows)
    parts = [key for key in ("prepaid", "amount") if key in rows]
    continuous = list(rows.select_dtypes(float).columns.difference([*parts, "earlier"]))
    for amount_bands, covariate_bands in BANDS:
        banded = rows.copy()
        for key in continuous:
            banded[key] = _banded(rows[key], rows.trials, covariate_bands)
        for part in parts:
            paid = rows[part] > 0  # no payment is never banded with a small one
            banded.loc[paid, part] = _banded(rows[part][paid], rows.trials[paid], amount_bands)
        if "earlier" in rows:  # it moves to the band of the nearest amount
            earlier = np.interp(rows.earlier, np.sort(rows.amount), np.sort(banded.amount))
            banded["earlier"] = rows.earlier.where(rows.earlier <= 0, earlier)
        counts = summed(banded)
        # Clusters make many cells however coarse the bands are.
        without_clusters = summed(counts.drop(columns="cluster", errors="ignore"))
        if len(without_clusters) <= COMFORTABLE_CELLS and len(counts) <= MAX_CELLS:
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
