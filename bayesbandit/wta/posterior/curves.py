"""Draws of a fit's response rates, which its tables, findings and figures are all made from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import batched

import pandas as pd
import xarray as xr

from bayesbandit._util.checks import as_menu, number
from bayesbandit._util.display import amount_text
from bayesbandit._util.errors import InputError
from bayesbandit._util.names import as_names
from bayesbandit.study.groups import Group
from bayesbandit.wta.data.cells import FIRST_OFFER, Cells
from bayesbandit.wta.model.design import ModelData, lay_out_model
from bayesbandit.wta.model.predict import Predictor
from bayesbandit.wta.model.priors import ModelPriors
from bayesbandit.wta.posterior.queries import Settings, check_tested, choose_groups, fixed_columns

_AMOUNTS_AT_ONCE = 8  # the draws of hundreds of groups at every amount would fill the memory

type _Summed = tuple[xr.DataArray, pd.Series]  # at one amount: everyone's draws, and groups' means


@dataclass(eq=False)
class ResponseCurves:
    """A fitted model's response by amount. Parameters of methods are as for `Fit.forecast`."""

    trace: xr.DataTree
    cells: Cells
    priors: ModelPriors
    seed: int
    # By setting, then by amount. Reports ask for the same ones again and again.
    _known: dict[str, dict[float, _Summed]] = field(default_factory=dict)

    @cached_property
    def model_data(self) -> ModelData:
        return lay_out_model(self.cells, self.priors)

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.trace["posterior"].to_dataset(), self.model_data, self.seed)

    def by_group(
        self,
        amounts: Sequence[float] | None = None,
        at: Settings = None,
        *,
        groups: Sequence[str] | None = None,
        new_groups: Sequence[str | Group] = (),
        earlier: float | None = None,
        extrapolate: bool = False,
        forecast: bool = False,
    ) -> xr.DataArray:
        """Rates (chain, draw, group, amount), in the fitted waves or as a `forecast`."""
        menu = self.cells.menu() if amounts is None else as_menu(amounts)
        passed = FIRST_OFFER if earlier is None else number(earlier, "earlier", 0, max(menu))
        if amounts is not None and min(menu) < passed:
            raise InputError(f"A follow-up to {amount_text(passed)} cannot offer less than that.")
        menu = [amount for amount in menu if amount >= passed]
        check_tested(self.cells, at, menu if earlier is None else [passed, *menu], extrapolate)
        asked_for = choose_groups(self.cells, groups, new_groups)
        new_wave = forecast or bool(as_names(new_groups))  # a new group was in no past wave
        return self.predictor.curves(
            asked_for, menu, fixed_columns(self.cells, at), new_wave, passed
        )

    def overall(
        self,
        amounts: Sequence[float] | None = None,
        at: Settings = None,
        *,
        forecast: bool = False,
        extrapolate: bool = False,
    ) -> xr.DataArray:
        """Rates (chain, draw, amount), with the groups weighted as they were invited."""
        menu = self.cells.menu() if amounts is None else as_menu(amounts)
        check_tested(self.cells, at, menu, extrapolate)
        draws = [everyone for everyone, _ in self._summed(menu, at, forecast)]
        return xr.concat(draws, "amount").transpose("chain", "draw", "amount")

    def group_means(self, amounts: Sequence[float], at: Settings) -> pd.DataFrame:
        """Mean rates in the fitted waves: a row for each group, and a column for each amount."""
        columns = [means for _, means in self._summed(amounts, at, forecast=False)]
        return pd.concat(columns, axis=1, keys=amounts, names=["amount"])

    def probability_money_helps(self, at: Settings) -> float:
        check_tested(self.cells, at)
        ends = self.overall(self.cells.ends, at, extrapolate=True)
        return float((ends.diff("amount") > 0).mean())

    def _summed(self, amounts: Sequence[float], at: Settings, forecast: bool) -> list[_Summed]:
        fixed = fixed_columns(self.cells, at)
        known = self._known.setdefault(repr((fixed, forecast)), {})
        new = [amount for amount in amounts if amount not in known]
        for some in batched(new, _AMOUNTS_AT_ONCE):
            rates = self.predictor.curves([*self.cells.groups.values()], [*some], fixed, forecast)
            shares = xr.DataArray(self.cells.group_shares.to_numpy(), dims="group")
            everyone = rates.dot(shares).rename("rate")
            means = rates.mean(["chain", "draw"], skipna=False)
            for amount in some:
                known[amount] = everyone.sel(amount=amount), means.sel(amount=amount).to_series()
        return [known[amount] for amount in amounts]
