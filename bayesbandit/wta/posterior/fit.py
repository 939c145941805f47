"""A fitted model, and the questions it answers."""

import hashlib
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesbandit._util.checks import menu_of, number, whole_number
from bayesbandit._util.display import amount_text, notebook_html
from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.files import PathLike
from bayesbandit._util.names import names_of
from bayesbandit.priors.from_draws import mixture_from_draws
from bayesbandit.priors.prior import PAST_WAVES, Prior
from bayesbandit.study.groups import Group
from bayesbandit.study.study import Study, as_study
from bayesbandit.tables.table import ReadOptions
from bayesbandit.wta.checks.diagnostics import Diagnostics, model_checks, sampler_checks
from bayesbandit.wta.checks.sensitivity import power_scaling, sensitivity_check
from bayesbandit.wta.data.cells import FIRST_OFFER
from bayesbandit.wta.model.design import ModelData, lay_out_model
from bayesbandit.wta.model.predict import Predictor
from bayesbandit.wta.model.variables import name_terms
from bayesbandit.wta.posterior import storage, summaries, warm_start
from bayesbandit.wta.posterior.covariate_effects import effect_table, effects_of
from bayesbandit.wta.posterior.findings import conclusions_of, findings_of
from bayesbandit.wta.posterior.observed import adjusted_rates, with_expected
from bayesbandit.wta.posterior.overview import Overview, shares_invited
from bayesbandit.wta.posterior.questions import Settings, fixed_columns, groups_asked_for
from bayesbandit.wta.posterior.tested import check_tested, ends_of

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
        if "coefficient" in (posterior := trace["posterior"].to_dataset()):  # as format 1 has it
            trace["posterior"] = name_terms(posterior, self._model_data)

    @property
    def groups(self) -> list[str]:
        """The fitted groups."""
        return self.cells.levels("group")

    @property
    def model(self) -> Any:
        """The ``pm.Model``, holding these data and priors."""
        from bayesbandit.wta.model.model import build_model

        return build_model(self._model_data)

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
        return self._rates(amounts, at, groups, (), earlier, extrapolate, new_wave=False)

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
        return self._rates(amounts, at, groups, new_groups, earlier, extrapolate, new_wave=True)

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
        rates = self._rates_for(forecast, options)
        first, second = (
            rates([own], at, **options).isel(amount=0, drop=True) for own in (amount, against)
        )
        difference: xr.DataArray = first - second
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
        rates = partial(self._rates_for(forecast, options), at=at, **options)
        return self._response_table(rates, amounts, against, at)

    def overall_summary(
        self,
        amounts: Sequence[float] | None = None,
        at: Settings = None,
        *,
        against: float | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """`summary` for everyone together. Other parameters are those of `overall`."""

        def rates(menu: Sequence[float] | None, **more: Any) -> xr.DataArray:
            return self.overall(menu, at, **options | more).expand_dims(group=[""], axis=2)

        return self._response_table(rates, amounts, against, at).drop(columns="group")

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
        check_tested(self.cells, [], at or {}, extrapolate=False)
        return effect_table(effects_of(self, at))

    def findings(self, at: Settings = None) -> list[str]:
        """The report's findings as sentences, the most important first."""
        return [" ".join(each).strip() for each in findings_of(self, at, effects_of(self, at))]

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
        if self.probability_money_helps(at) < 1 - summaries.CLEAR:
            raise InputError("Response falls with the amount, so this is no willingness to accept.")
        menu = None if amounts is None else sorted(menu_of(amounts))
        return summaries.willingness_table(self.curve(menu, at, **options))

    def observed(self, at: Settings = None) -> pd.DataFrame:
        """The dots on the curves: by group and amount, the `raw` rate and the `adjusted` one.

        The second takes out the waves and conditions in which an amount happened to be tried, and
        has a standard `error`. Where people had just the settings in `at`, only they are used.
        """
        return adjusted_rates(self, at)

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
        from bayesbandit.wta.posterior.figures import figure_of  # slow to import

        check_tested(self.cells, [], at or {}, extrapolate=False)
        return figure_of(self, kind, at, None if groups is None else names_of(groups))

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
        grid = summaries.search_grid(np.unique([*self.cells.table.amount, *self.cells.tested]))
        curve = self._rates_for(forecast, options)(grid, at, **options)
        return summaries.amount_table(curve, np.atleast_1d(rates).tolist())

    def overall(
        self,
        amounts: Sequence[float] | None = None,
        at: Settings = None,
        *,
        forecast: bool = False,
        extrapolate: bool = False,
    ) -> xr.DataArray:
        """`curve` or `forecast` for everyone, with groups weighted as they were invited."""
        menu = self.cells.menu() if amounts is None else menu_of(amounts)
        check_tested(self.cells, menu, at or {}, extrapolate)
        return self.overview.everyone(menu, at or {}, forecast)

    def follow_ups(self, at: Settings = None, *, forecast: bool = False) -> pd.DataFrame:
        """For everyone who stayed silent, a row per first offer and each amount from there up.

        If the past waves had no follow-ups, the chance of noticing a contact is the prior's.

        Returns
        -------
        pandas.DataFrame
            `earlier`, `amount`, and the follow-up's `rate` with its 90% interval.
        """
        rates, menu, tables = self.forecast if forecast else self.curve, self.cells.menu(5), []
        for earlier in [
            amount for amount in menu if amount <= self.cells.first_offers.amount.max()
        ]:
            silent = shares_invited(self.cells) * (
                1 - rates([earlier], at).isel(amount=0, drop=True)
            )
            own = (rates(menu[menu.index(earlier) :], at, earlier=earlier) * silent).sum("group")
            tables.append(summaries.follow_up_table(own / silent.sum("group"), earlier))
        return pd.concat(tables, ignore_index=True)

    def packages(self, at: Settings = None, *, forecast: bool = False) -> pd.DataFrame:
        """For everyone, a row per pair of tested prepaid and promised parts.

        Returns
        -------
        pandas.DataFrame
            `prepaid`, `promised`, and the columns of `summary`. Lift is over the first row.
        """
        if not self.cells.has_two_parts:
            raise InputError(f"This fit has no two-part offers; see {argument('prepaid')}.")

        def rates(prepaid: float, promised: Sequence[float]) -> xr.DataArray:
            overall = self.overall(promised, {**(at or {}), "prepaid": prepaid}, forecast=forecast)
            return overall.expand_dims(group=[""], axis=2)

        gifts, promises = self.cells.menu(5, "prepaid"), self.cells.menu(5)
        base, least = rates(gifts[0], promises[:1]), (gifts[0], promises[0])
        tables = {
            sent: summaries.response_table(
                rates(sent, promises), base, (sent, np.array(promises)), least
            )
            for sent in gifts
        }
        table = pd.concat(tables, names=["prepaid"]).reset_index("prepaid").reset_index(drop=True)
        return table.drop(columns="group").rename(columns={"amount": "promised"})

    def pooling(self) -> pd.DataFrame:
        """By group and first offer: the `raw` rate, and the model's `pooled` one for them."""
        cells = with_expected(self).groupby(
            ["group", *["prepaid"] * self.cells.has_two_parts, "amount"]
        )
        sums = cells[["trials", "completes", "expected"]].sum()
        rates = sums.assign(raw=sums.completes / sums.trials, pooled=sums.expected / sums.trials)
        return rates.drop(columns="expected").reset_index()

    def probability_money_helps(self, at: Settings = None) -> float:
        """The chance that the largest tested amount brings more response than the least."""
        check_tested(self.cells, [], at or {}, extrapolate=False)
        ends = self.overall(ends_of(self.cells), at, extrapolate=True)
        return float((ends.diff("amount") > 0).mean())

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
        components : int
            The size of the mixture, besides one vague component of weight 0.1.
        force : bool
            Give a prior even though the fit failed a check.
        read : ReadOptions, optional
            For the study's frame.

        Returns
        -------
        Prior
        """
        components = whole_number(components, "components", 1, 256)
        if study is None:
            forecast, about = warm_start.for_amounts(self, amounts, at, **options)
        elif amounts is None:
            forecast, about = warm_start.for_study(self, as_study(study), at, read, **options)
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
            conditions=warm_start.conditions(self.cells, at, about.get("offers") or []),
            **about,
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
    def _sensitivity(self) -> pd.DataFrame:
        return power_scaling(self.trace, conclusions_of(self))

    @cached_property
    def predictor(self) -> Predictor:
        """Evaluates the model at any rows. It is for the package's own use."""
        return Predictor(self.trace["posterior"].to_dataset(), self._model_data, self.seed)

    @cached_property
    def _model_data(self) -> ModelData:
        return lay_out_model(self.cells, self.priors)

    @cached_property
    def overview(self) -> Overview:
        """Sums up all the groups. It is for the package's own use."""
        return Overview(self.predictor)

    def _response_table(
        self, rates: Any, amounts: Sequence[float] | None, against: float | None, at: Settings
    ) -> pd.DataFrame:
        curve, least = rates(amounts), ends_of(self.cells)[0]
        base = rates([least], extrapolate=True) if against is None else rates([against])
        own, other = curve.amount.values, base.amount.item()
        # Where timings are mixed, so is the bill: this share of the offers is paid to everyone.
        paid = self.cells.table[self.cells.table.amount > 0]
        sent = paid.trials[paid.timing == "prepaid"].sum() / max(paid.trials.sum(), 1)
        sent = sent if self.timing(at) is None else float(self.timing(at) == "prepaid")
        parts = [(sent * each, (1 - sent) * each) for each in (own, other)]
        return summaries.response_table(curve, base, *parts).assign(against=other)

    def _rates(
        self,
        amounts: Sequence[float] | None,
        at: Settings,
        groups: Sequence[str] | None,
        new_groups: Sequence[str | Group],
        earlier: float | None,
        extrapolate: bool,
        new_wave: bool,
    ) -> xr.DataArray:
        menu = self.cells.menu() if amounts is None else menu_of(amounts)
        passed = FIRST_OFFER if earlier is None else number(earlier, "earlier", 0, max(menu))
        if amounts is not None and min(menu) < passed:
            raise InputError(f"A follow-up to {amount_text(passed)} cannot offer less than that.")
        menu = [amount for amount in menu if amount >= passed]
        check_tested(
            self.cells, menu if earlier is None else [passed, *menu], at or {}, extrapolate
        )
        names = None if groups is None else names_of(groups)
        new = new_groups if isinstance(new_groups, list | tuple) else names_of(new_groups)
        asked_for = groups_asked_for(self.cells, names, new)
        return self.predictor.curves(
            asked_for, menu, fixed_columns(self.cells, at or {}), new_wave, passed
        )

    def _rates_for(self, forecast: bool, options: dict[str, Any]) -> Any:
        # A new group was in no past wave, so it can only be forecast.
        if not names_of(options.get("new_groups")):
            options.pop("new_groups", None)
        return self.forecast if forecast or "new_groups" in options else self.curve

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
