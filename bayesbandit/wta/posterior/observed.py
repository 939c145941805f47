"""What the data themselves showed, made comparable with a curve."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesbandit.wta.posterior.questions import Settings, fixed_columns
from bayesbandit.wta.posterior.tested import check_tested

if TYPE_CHECKING:
    from bayesbandit.wta.posterior.fit import Fit


def with_expected(fit: "Fit") -> pd.DataFrame:
    """The cells of first offers, and the completes that the model expects of them."""
    expected = fit.trace["posterior_predictive"].dataset["response"].values.mean(axis=(0, 1))
    return fit.cells.first_offers.assign(expected=pd.Series(expected))


def adjusted_rates(fit: "Fit", at: Settings) -> pd.DataFrame:
    """A row per group and amount: the `raw` rate, and the one `adjusted` to the curve's settings.

    An amount may have been tried only in a good year or with a short survey. So its rate is set
    as far from the curve as its people were from what the model expects of them. Where some
    people had just the settings asked for, only they are used.
    """
    check_tested(fit.cells, [], at or {}, extrapolate=True)
    cells = with_expected(fit)
    for column, value in fixed_columns(fit.cells, at or {}).items():
        if column in cells:
            matching = cells[column] == value
            if matching.any():
                cells = cells[matching | ((cells.amount == 0) & (column == "timing"))]
    sums = cells.groupby(["group", "amount"])[["trials", "completes", "expected"]].sum()
    curve = fit.overview.group_means(sorted(set(cells.amount)), at or {})
    rate, raw = curve.stack()[sums.index], sums.completes / sums.trials
    expected = (sums.expected / sums.trials).clip(1e-9, 1 - 1e-9)
    # The odds are scaled, which keeps a rate between 0 and 1.
    ratio = rate / (1 - rate) / (expected / (1 - expected))
    adjusted = raw * ratio / (1 - raw + raw * ratio)
    error = np.sqrt(rate * (1 - rate) / sums.trials)
    table = sums.drop(columns="expected").assign(raw=raw, adjusted=adjusted, error=error)
    return table.reset_index()
