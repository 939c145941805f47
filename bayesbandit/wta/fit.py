"""A fitted model, and the questions it answers."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesbandit.beliefs.approximate import mixture_from_draws
from bayesbandit.beliefs.prior import Prior
from bayesbandit.display import amount_text, notebook_html
from bayesbandit.errors import InputError, listing, menu_of, names_of, whole_number
from bayesbandit.files import PathLike
from bayesbandit.wta import storage, summaries
from bayesbandit.wta.design import design_of
from bayesbandit.wta.diagnostics import Diagnostics, model_checks, sampler_checks
from bayesbandit.wta.predict import Predictor, fixed_columns, group_labels
from bayesbandit.wta.sensitivity import power_scaling, sensitivity_check

type Settings = Mapping[str, Any] | None


class Fit:
    """Willingness-to-accept curves learned from past waves. Made by `fit_wta` or `load_fit`.

    Attributes
    ----------
    trace : xarray.DataTree
        The draws, in the form that ArviZ takes.
    cells : Cells
        The data, as counts.
    priors : ModelPriors
    """

    def __init__(self, trace: xr.DataTree) -> None:
        self.trace = trace
        self.cells, self.priors, self.seed = storage.described(trace)

    @property
    def groups(self) -> list[str]:
        """The fitted groups."""
        return self.cells.levels("group")

    @property
    def model(self) -> Any:
        """The ``pm.Model``, holding these data and priors."""
        from bayesbandit.wta.model import build_model

        return build_model(design_of(self.cells, self.priors))

    @property
    def hash(self) -> str:
        """Identifies the data, settings and draws."""
        about = self.trace.attrs["data_hash"] + self.trace.attrs["settings"]
        return hashlib.sha256(
            about.encode() + self.trace["posterior"].dataset["effect"].values.tobytes()
        ).hexdigest()

    def curve(
        self,
        amounts: Sequence[float] | None = None,
        at: Settings = None,
        *,
        groups: Sequence[str] | None = None,
        extrapolate: bool = False,
    ) -> xr.DataArray:
        """Response rates in the waves that were fitted.

        Parameters
        ----------
        amounts : list of float, optional
            By default, up to eight of the tested amounts.
        at : dict, optional
            Values of covariates and of "timing". What is left out is averaged over the data.
        groups : list of str, optional
            By default, all.
        extrapolate : bool
            Allow amounts outside the tested range.

        Returns
        -------
        xarray.DataArray
            (chain, draw, group, amount)
        """
        return self._rates(amounts, at, groups, (), extrapolate, new_wave=False)

    def forecast(
        self,
        amounts: Sequence[float] | None = None,
        at: Settings = None,
        *,
        groups: Sequence[str] | None = None,
        new_groups: Sequence[str] = (),
        extrapolate: bool = False,
    ) -> xr.DataArray:
        """Response rates in a wave not yet seen, which adds the variation between waves.

        Takes the parameters of `curve`, and `new_groups`: groups that are not in the data, to
        be forecast from the pool.
        """
        return self._rates(amounts, at, groups, new_groups, extrapolate, new_wave=True)

    def summary(
        self,
        amounts: Sequence[float] | None = None,
        at: Settings = None,
        *,
        forecast: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """A row per group and amount, with 90% intervals.

        Takes the parameters of `curve` or, with ``forecast=True``, of `forecast`.

        Returns
        -------
        pandas.DataFrame
            `rate`; `lift` over no payment; `chance_helps`, that the lift is above zero; and
            `cost_per_extra`, the median incentive money per complete gained (infinite where
            none is). Payment is taken as promised unless the timing is prepaid.
        """
        rates = self.forecast if forecast else self.curve
        anywhere: dict[str, Any] = options | {"extrapolate": True}
        unpaid = rates([0], at, **anywhere)
        return summaries.response_table(
            rates(amounts, at, **options), unpaid, self.timing(at) == "prepaid"
        )

    def amount_needed(
        self, rates: Sequence[float], at: Settings = None, *, forecast: bool = False, **options: Any
    ) -> pd.DataFrame:
        """The least amount that reaches each response rate: quantiles of willingness to accept.

        Other parameters are as for `summary`.

        Returns
        -------
        pandas.DataFrame
            The median `amount` and its 90% interval, or "not reached" where that lies past the
            tested amounts, and the `chance_reached` within them.
        """
        grid = summaries.search_grid(np.unique([*self.cells.table.amount, *self.cells.tested]))
        curve = (self.forecast if forecast else self.curve)(grid, at, **options)
        return summaries.amount_table(curve, np.atleast_1d(rates).tolist())

    def overall(
        self, amounts: Sequence[float] | None = None, at: Settings = None, *, forecast: bool = False
    ) -> xr.DataArray:
        """`curve` or `forecast` for everyone, with groups weighted as they were invited."""
        people = self.cells.table.groupby("group").trials.sum()[self.groups].to_numpy()
        weights = xr.DataArray(people / people.sum(), dims="group")
        rates = (self.forecast if forecast else self.curve)(amounts, at, extrapolate=True)
        return (rates * weights).sum("group")

    def pooling(self) -> pd.DataFrame:
        """By group and amount: the `raw` rate, and the model's `pooled` one for those people."""
        expected = self.trace["posterior_predictive"].dataset["response"].values.mean(axis=(0, 1))
        cells = self.cells.table.assign(expected=expected).groupby(["group", "amount"])
        sums = cells[["trials", "completes", "expected"]].sum()
        rates = sums.assign(raw=sums.completes / sums.trials, pooled=sums.expected / sums.trials)
        return rates.drop(columns="expected").reset_index()

    def probability_money_helps(self, at: Settings = None) -> float:
        """The chance that the largest tested amount brings more response than no payment."""
        return float((self._lift(at) > 0).mean())

    def sensitivity(self) -> pd.DataFrame:
        """How much the main conclusions depend on the prior and on the data, by power-scaling."""
        spread = self.trace["posterior"].dataset["spread"].sel(term="baseline by wave", drop=True)
        conclusions = {
            "Response with no payment": self.overall([0]).isel(amount=0, drop=True),
            "How much the largest amount helps": self._lift(None),
            "How much a new wave may differ": spread,
        }
        return power_scaling(self.trace, conclusions)

    def diagnostics(self) -> Diagnostics:
        """Checks of the sampler and the model: ``.ok``, and ``.table`` with a sentence each."""
        return self._diagnostics

    def warm_start(
        self,
        amounts: Sequence[float] | None = None,
        at: Settings = None,
        *,
        components: int = 16,
        force: bool = False,
        **options: Any,
    ) -> Prior:
        """A prior for the next study: the forecast, as a mixture of Beta tables.

        Parameters
        ----------
        amounts, at, **options
            As for `forecast`. If the data mix prepaid and promised, `at` must say which.
        components : int
            The size of the mixture, besides one vague component of weight 0.1.
        force : bool
            Give a prior even though the fit failed a check.

        Returns
        -------
        Prior
        """
        if self.timing(at) is None and self.cells.levels("timing"):
            raise InputError(
                "The data mix prepaid and promised amounts. Say which the next study uses, "
                "as in --at timing=promised (in Python, at={'timing': 'promised'})."
            )
        components = whole_number(components, "components", 1, 256)
        forecast = self.forecast(amounts, at, **options)
        if not force and not self.diagnostics().ok:
            raise InputError(
                "This fit failed its checks, so it gives no prior. "
                f"{self.diagnostics().failures[0]} To go on regardless, use --force (force=True)."
            )
        draws = forecast.values.reshape(-1, *forecast.shape[2:])
        labels = forecast.group.values.tolist(), forecast.amount.values.tolist()
        return replace(
            mixture_from_draws(draws, *labels, components),
            timing=self.timing(at),
            currency=self.cells.currency,
            tested=self.cells.tested,
            fit_hash=self.hash,
        )

    def timing(self, at: Settings = None) -> str | None:
        """The one payment timing that results are about; None if it is unknown or mixed."""
        known = self.cells.levels("timing")
        timing = fixed_columns(self.cells, at or {}).get(
            "timing", known[0] if len(known) == 1 else None
        )
        return None if timing is None else str(timing)

    def save(self, path: PathLike) -> None:
        """Write the fit, with its data and settings, as NetCDF."""
        storage.write_trace(self.trace, path)

    @cached_property
    def _diagnostics(self) -> Diagnostics:
        checks = [*sampler_checks(self.trace), *model_checks(self.trace)]
        return Diagnostics([*checks, sensitivity_check(self.sensitivity())])

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.trace["posterior"].to_dataset(), self.cells, self.priors, self.seed)

    def _lift(self, at: Settings) -> xr.DataArray:
        ends = self.overall([0, self._predictor.units.top], at)
        return ends.isel(amount=1, drop=True) - ends.isel(amount=0, drop=True)

    def _rates(
        self,
        amounts: Sequence[float] | None,
        at: Settings,
        groups: Sequence[str] | None,
        new_groups: Sequence[str],
        extrapolate: bool,
        new_wave: bool,
    ) -> xr.DataArray:
        menu = self.cells.menu() if amounts is None else menu_of(amounts)
        low, high = self.cells.tested
        if not extrapolate and (beyond := [amount for amount in menu if not low <= amount <= high]):
            raise InputError(
                f"{listing(map(amount_text, beyond))} lies outside the tested amounts "
                f"({amount_text(low)} to {amount_text(high)}), where the curve is guesswork. "
                "To go there anyway, use --extrapolate (extrapolate=True)."
            )
        chosen = None if groups is None else names_of(groups)
        labels = group_labels(self.cells, chosen, names_of(new_groups))
        return self._predictor.curves(labels, menu, at or {}, new_wave)

    def __repr__(self) -> str:
        low, high = map(amount_text, self.cells.tested)
        return (
            f"<Fit: {self.cells.table.trials.sum():,} people, {len(self.groups)} group(s), "
            f"{len(self.cells.levels('wave'))} wave(s), amounts {low} to {high}>"
        )

    def _repr_html_(self) -> str:
        return notebook_html(repr(self)[1:-1], self.summary())


def load_fit(path: PathLike) -> Fit:
    """Open a fit that `Fit.save` wrote. Nothing is sampled again.

    Parameters
    ----------
    path : path

    Returns
    -------
    Fit
    """
    return Fit(storage.read_trace(path))
