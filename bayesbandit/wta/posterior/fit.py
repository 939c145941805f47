"""A fitted model, and the questions it answers."""

import hashlib
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesbandit._util.checks import whole_number
from bayesbandit._util.display import amount_text, notebook_html
from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.files import PathLike
from bayesbandit.priors.from_draws import mixture_from_draws
from bayesbandit.priors.prior import PAST_WAVES, Prior
from bayesbandit.study.groups import Group
from bayesbandit.study.study import Study, as_study
from bayesbandit.tables.table import ReadOptions
from bayesbandit.wta.diagnostics import (
    Diagnostics,
    model_checks,
    power_scaling,
    sampler_checks,
    sensitivity_check,
)
from bayesbandit.wta.model.variables import name_terms
from bayesbandit.wta.posterior import storage, tables, warm_start
from bayesbandit.wta.posterior.covariate_effects import effect_table, estimate_effects
from bayesbandit.wta.posterior.curves import ResponseCurves
from bayesbandit.wta.posterior.findings import list_conclusions, list_findings
from bayesbandit.wta.posterior.queries import Settings, check_tested, single_timing

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Fit:
    """Willingness-to-accept curves learned from past waves. Made by `fit_wta` or `load_fit`.

    Attributes
    ----------
    trace : xarray.DataTree
        The draws, in the form that ArviZ takes. Each term is a variable, such as `effect_by_age`.
    cells : Cells
        The data, as counts.
    priors : ModelPriors
    """

    def __init__(self, trace: xr.DataTree) -> None:
        self.trace = trace
        self.cells, self.priors, self.seed = storage.described(trace)
        # For the package's own use.
        self.response_curves = ResponseCurves(trace, self.cells, self.priors, self.seed)
        if "coefficient" in (posterior := trace["posterior"].to_dataset()):  # as format 1 has it
            trace["posterior"] = name_terms(posterior, self.response_curves.model_data)

    @property
    def groups(self) -> list[str]:
        """The fitted groups."""
        return self.cells.levels("group")

    @property
    def model(self) -> Any:
        """The ``pm.Model``, holding these data and priors."""
        from bayesbandit.wta.model.model import build_model

        return build_model(self.response_curves.model_data)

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
        earlier: float | None = None,
        extrapolate: bool = False,
    ) -> xr.DataArray:
        """Response rates in the waves that were fitted.

        Parameters
        ----------
        amounts : list of float, optional
            By default, up to eight of the tested amounts.
        at : dict, optional
            Values of covariates and of "timing". What is left out is averaged over the data.
            Where offers had two parts, `amounts` are promised and "prepaid" goes here; by
            default it is the least that was tested.
        groups : list of str, optional
            By default, all.
        earlier : float, optional
            Give the rates of follow-ups to people who have let this amount pass.
        extrapolate : bool
            Allow amounts and numeric covariates outside the tested range.

        Returns
        -------
        xarray.DataArray
            (chain, draw, group, amount)
        """
        return self.response_curves.by_group(
            amounts, at, groups=groups, earlier=earlier, extrapolate=extrapolate
        )

    def forecast(
        self,
        amounts: Sequence[float] | None = None,
        at: Settings = None,
        *,
        groups: Sequence[str] | None = None,
        new_groups: Sequence[str | Group] = (),
        earlier: float | None = None,
        extrapolate: bool = False,
    ) -> xr.DataArray:
        """Response rates in a wave not yet seen, which adds the variation between waves.

        Takes the parameters of `curve`, and `new_groups`: groups that are not in the data, to
        be forecast from the pool. Each is a label or a tuple of levels.
        """
        rates = partial(self.response_curves.by_group, groups=groups, new_groups=new_groups)
        return rates(amounts, at, earlier=earlier, extrapolate=extrapolate, forecast=True)

    def contrast(
        self,
        amount: float,
        against: float,
        at: Settings = None,
        *,
        forecast: bool = False,
        **options: Any,
    ) -> xr.DataArray:
        """The rate at `amount` minus the rate at `against`.

        Other parameters are those of `curve` or, with ``forecast=True``, of `forecast`.

        Returns
        -------
        xarray.DataArray
            (chain, draw, group)
        """
        first, second = (
            self.response_curves.by_group([value], at, forecast=forecast, **options)
            for value in (amount, against)
        )
        difference = first.isel(amount=0, drop=True) - second.isel(amount=0, drop=True)
        return difference.rename("contrast")

    def summary(
        self,
        amounts: Sequence[float] | None = None,
        at: Settings = None,
        *,
        against: float | None = None,
        forecast: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """A row per group and amount, with 90% intervals.

        Takes the parameters of `contrast`. By default `against` is the least amount tested.

        Returns
        -------
        pandas.DataFrame
            `rate`; `lift` over the amount `against`; and for larger amounts `chance_helps`, that
            the lift is above zero, and `cost_per_extra`, the median extra incentive money per
            complete gained (infinite where none is). Payment is taken as promised unless the
            timing says otherwise.
        """
        rates = partial(self.response_curves.by_group, at=at, forecast=forecast, **options)
        return tables.summary_table(self.cells, rates, amounts, against, at)

    def overall_summary(
        self,
        amounts: Sequence[float] | None = None,
        at: Settings = None,
        *,
        against: float | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """`summary` for everyone together. Other parameters are those of `overall`."""
        return tables.overall_table(self.response_curves, at, amounts, against, **options)

    def effects(self, at: Settings = None) -> pd.DataFrame:
        """What each covariate and the timing do, for everyone, with 90% intervals.

        Returns
        -------
        pandas.DataFrame
            A row per `setting` and `value`. `change` is in the response rate from the value
            `against`, averaged over the tested amounts. `lift` is what the largest amount adds to
            the least at this value, and `lift_change` how that differs from `against`. A number
            is taken at its 10th and 90th percentile.
        """
        check_tested(self.cells, at)
        return effect_table(estimate_effects(self.response_curves, at))

    def findings(self, at: Settings = None) -> list[str]:
        """The report's findings as sentences, the most important first."""
        effects = estimate_effects(self.response_curves, at)
        findings = list_findings(self.response_curves, at, effects, self._sensitivity)
        return [" ".join(finding).strip() for finding in findings]

    def willingness(
        self, amounts: Sequence[float] | None = None, at: Settings = None, **options: Any
    ) -> pd.DataFrame:
        """The distribution of willingness to accept. Parameters are those of `curve`.

        Returns
        -------
        pandas.DataFrame
            By group, the `share` of people whose least acceptable amount is `over` one amount and
            `up_to` the next, with its 90% interval. The last row holds all whom no amount won.
        """
        return tables.willingness_table(self.response_curves, amounts, at, **options)

    def observed(self, at: Settings = None) -> pd.DataFrame:
        """The dots on the curves: by group and amount, the `raw` rate and the `adjusted` one.

        The second takes out the waves and conditions in which an amount happened to be tried, and
        has a standard `error`. Where people had just the settings in `at`, only they are used.
        """
        return tables.observed_table(self.response_curves, at)

    def plot(
        self, kind: str = "curves", at: Settings = None, *, groups: Sequence[str] | None = None
    ) -> "Figure":
        """One of the report's figures.

        Parameters
        ----------
        kind : str
            "curves", "overall", "willingness", "effects" or "pooling"; or one of the checks
            "predictive", "rank", "energy" and "khat".
        at, groups
            As for `curve`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from bayesbandit.wta.posterior.figures import draw_figure  # slow to import

        check_tested(self.cells, at)
        return draw_figure(self.response_curves, kind, at, groups)

    def amount_needed(
        self, rates: Sequence[float], at: Settings = None, *, forecast: bool = False, **options: Any
    ) -> pd.DataFrame:
        """The least amount that reaches each response rate: quantiles of willingness to accept.

        Other parameters are as for `summary`.

        Returns
        -------
        pandas.DataFrame
            The median `amount` and its 90% interval, or "not reached" where that lies past the
            tested amounts, and the `chance_reached` within them. Where response clearly falls
            with the amount, it is the most that keeps the rate, and `bound` is "at most".
        """
        grid = tables.search_grid(self.cells)
        curve = self.response_curves.by_group(grid, at, forecast=forecast, **options)
        return tables.amount_table(curve, np.atleast_1d(rates).tolist())

    def overall(
        self,
        amounts: Sequence[float] | None = None,
        at: Settings = None,
        *,
        forecast: bool = False,
        extrapolate: bool = False,
    ) -> xr.DataArray:
        """`curve` or `forecast` for everyone, with groups weighted as they were invited."""
        return self.response_curves.overall(amounts, at, forecast=forecast, extrapolate=extrapolate)

    def follow_ups(self, at: Settings = None, *, forecast: bool = False) -> pd.DataFrame:
        """For everyone who stayed silent, a row per first offer and each amount from there up.

        If the past waves had no follow-ups, the chance of noticing a contact is the prior's.

        Returns
        -------
        pandas.DataFrame
            `earlier`, `amount`, and the follow-up's `rate` with its 90% interval.
        """
        return tables.follow_up_table(self.response_curves, at, forecast)

    def packages(self, at: Settings = None, *, forecast: bool = False) -> pd.DataFrame:
        """For everyone, a row per pair of tested prepaid and promised parts.

        Returns
        -------
        pandas.DataFrame
            `prepaid`, `promised`, and the columns of `summary`. Lift is over the first row.
        """
        if not self.cells.has_two_parts:
            raise InputError(f"This fit has no two-part offers; see {argument('prepaid')}.")
        return tables.package_table(self.response_curves, at, forecast)

    def pooling(self) -> pd.DataFrame:
        """By group and first offer: the `raw` rate, and the model's `pooled` one for them."""
        return tables.pooling_table(self.response_curves)

    def probability_money_helps(self, at: Settings = None) -> float:
        """The chance that the largest tested amount brings more response than the least."""
        return self.response_curves.probability_money_helps(at)

    def sensitivity(self) -> pd.DataFrame:
        """How much the main conclusions depend on the prior and on the data, by power-scaling.

        Returns
        -------
        pandas.DataFrame
            Each `conclusion`, its sensitivity to the `prior` and the `data`, its `statement` as a
            sentence, and ArviZ's `reading` of those figures.
        """
        return self._sensitivity.copy()

    def diagnostics(self) -> Diagnostics:
        """Checks of the sampler and the model: ``.ok``, and ``.table`` with a sentence each."""
        return self._diagnostics

    def warm_start(
        self,
        amounts: Sequence[float] | None = None,
        at: Settings = None,
        *,
        study: PathLike | Study | None = None,
        follow_up_response: float | Sequence[float] | None = None,
        components: int = 16,
        force: bool = False,
        read: ReadOptions | None = None,
        **options: Any,
    ) -> Prior:
        """A prior for the next study: the forecast, as a mixture of Beta tables.

        Parameters
        ----------
        amounts, at, **options
            As for `forecast`. If the data mix prepaid and promised, `at` must say which.
        study : path or Study, optional
            Instead of `amounts`: make the prior for this study's groups, offers and follow-ups.
            Its file may name a prior that does not exist yet.
        follow_up_response : float or (float, float), optional
            If no past wave had follow-ups: your guess at the share of silent cases who answer when
            the same promise is repeated, or a range that you are 90% sure of.
        components : int
            The size of the mixture, besides one vague component.
        force : bool
            Give a prior even though the fit failed a check.
        read : ReadOptions, optional
            For the study's frame.

        Returns
        -------
        Prior
        """
        components = whole_number(components, "components", 1, 256)
        if study is None and follow_up_response is not None:
            raise InputError(f"{argument('follow_up_response')} needs {argument('study')}.")
        if study is None:
            forecast, about = warm_start.for_amounts(self.response_curves, amounts, at, **options)
        elif amounts is None:
            forecast, about = warm_start.for_study(
                self.response_curves, as_study(study), at, read, follow_up_response, **options
            )
        else:
            raise InputError(f"Give {argument('amounts')} or {argument('study')}, but not both.")
        if not force and not self.diagnostics().ok:
            raise InputError(
                "This fit failed its checks, so it gives no prior. "
                f"{self.diagnostics().failures[0]} "
                f"To go on regardless, use {argument('force', True)}."
            )
        return mixture_from_draws(
            forecast.values.reshape(-1, *forecast.shape[2:]),
            components,
            groups=forecast.group.values.tolist(),
            currency=self.cells.currency,
            tested=self.cells.tested,
            fit_hash=self.hash,
            source=PAST_WAVES,
            waves=self.cells.wave_totals,
            conditions=warm_start.conditions(self.cells, at, about.get("offers") or []),
            **about,
        )

    def timing(self, at: Settings = None) -> str | None:
        """The one payment timing that results are about; None if it is unknown or mixed."""
        return single_timing(self.cells, at)

    def save(self, path: PathLike) -> None:
        """Write the fit, with its data and settings, as NetCDF."""
        storage.write_trace(self.trace, path)

    @cached_property
    def _diagnostics(self) -> Diagnostics:
        checks = [*sampler_checks(self.trace), *model_checks(self.trace)]
        return Diagnostics([*checks, sensitivity_check(self.sensitivity())])

    @cached_property
    def _sensitivity(self) -> pd.DataFrame:
        return power_scaling(self.trace, list_conclusions(self.response_curves))

    def __repr__(self) -> str:
        low, high = map(amount_text, self.cells.tested)
        return (
            f"<Fit: {self.cells.first_offers.trials.sum():,} people, {len(self.groups)} group(s), "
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
