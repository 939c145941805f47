"""Put the rows of several files together."""

from collections import Counter

import numpy as np
import pandas as pd

from bayesbandit._util.errors import InputError, worded
from bayesbandit._util.names import fold, listing
from bayesbandit.tables.parse.values import natural_order
from bayesbandit.wta.data.cells import FIRST_OFFER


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
        rows[column] = pd.Categorical(
            texts.map({text: spelling[fold(text)] for text in uses}), levels
        )
    return rows


def _check_alike(column: str, files: dict[str, pd.DataFrame]) -> None:
    """A column coded 1, 2, 3 in one file and in words in another would split every group in two."""
    name = column.partition(": ")[2]
    numeric = {source: rows[column].dtype == float for source, rows in files.items()}
    levels = {source: set(map(fold, pd.unique(rows[column]))) for source, rows in files.items()}
    for source, own in levels.items():
        others = set[str]().union(*(each for other, each in levels.items() if other != source))
        # A file with one value, such as its mode, may well be the only one to have it.
        apart = not numeric[source] and len(own) > 1 and len(others) > 1 and not own & others
        if apart or len(set(numeric.values())) > 1:
            how = worded("WaveFile(..., recode=...)", "--recode")
            raise InputError(
                f"The files code {name!r} differently: {source} has "
                f"{listing(sorted(own), 4)}, and the others {listing(sorted(others), 4)}. "
                f"Make them agree with {how}."
            )


def check_counted_once(files: dict[str, pd.DataFrame], ledgers: list[str]) -> None:
    """A ledger's exported wave may already be stacked in another file."""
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
    """If only one of two parts was ever used, there is one curve to learn, of a known timing."""
    if "prepaid" in rows and not (rows.prepaid.any() and rows.amount.any()):
        timing, amount = "prepaid" if rows.prepaid.any() else "promised", rows.prepaid + rows.amount
        rows = rows.assign(amount=amount, timing=np.where(amount > 0, timing, ""))
        rows = rows.drop(columns="prepaid")
    if "earlier" in rows:
        # Where the one amount was prepaid, a follow-up is a reminder of it.
        reminder = (rows.earlier >= 0) & (rows.timing == "prepaid")
        rows = rows.assign(earlier=rows.amount.where(reminder, rows.earlier))
    return rows
