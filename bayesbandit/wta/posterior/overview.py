"""All the groups' curves, summed up. Reports ask for the same amounts again and again."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import xarray as xr

from bayesbandit.wta.data.cells import Cells
from bayesbandit.wta.model.predict import Predictor
from bayesbandit.wta.posterior.questions import fixed_columns

_AMOUNTS_AT_ONCE = 8  # the draws of hundreds of groups at every amount would fill the memory


def shares_invited(cells: Cells) -> xr.DataArray:
    """Each group's share of the first offers."""
    people = cells.first_offers.groupby("group").trials.sum()
    shares = people.reindex(cells.levels("group"), fill_value=0).to_numpy() / people.sum()
    return xr.DataArray(shares, dims="group")


class Overview:
    """Works out each amount once for each setting."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._known: dict[str, dict[float, tuple[xr.DataArray, pd.Series]]] = {}

    def everyone(
        self, amounts: Sequence[float], at: Mapping[str, Any], new_wave: bool
    ) -> xr.DataArray:
        """Rates (chain, draw, amount), with the groups weighted as they were invited."""
        draws = [own for own, _ in self._of(amounts, at, new_wave)]
        return xr.concat(draws, "amount").transpose("chain", "draw", "amount")

    def group_means(self, amounts: Sequence[float], at: Mapping[str, Any]) -> pd.DataFrame:
        """Mean rates in the past waves: a row for each group, and a column for each amount."""
        means = [own for _, own in self._of(amounts, at, new_wave=False)]
        return pd.concat(means, axis=1, keys=amounts, names=["amount"])

    def _of(
        self, amounts: Sequence[float], at: Mapping[str, Any], new_wave: bool
    ) -> list[tuple[xr.DataArray, pd.Series]]:
        cells = self._predictor.cells
        known = self._known.setdefault(repr((fixed_columns(cells, at), new_wave)), {})
        new = [amount for amount in amounts if amount not in known]
        for start in range(0, len(new), _AMOUNTS_AT_ONCE):
            some = new[start : start + _AMOUNTS_AT_ONCE]
            rates = self._predictor.curves(
                list(cells.groups.values()), some, fixed_columns(cells, at), new_wave
            )
            together = rates.dot(shares_invited(cells)).rename("rate")
            means = rates.mean(["chain", "draw"], skipna=False)
            for amount in some:
                known[amount] = together.sel(amount=amount), means.sel(amount=amount).to_series()
        return [known[amount] for amount in amounts]
