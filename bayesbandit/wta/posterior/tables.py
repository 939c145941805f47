"""The tables of a fit. The methods of `Fit` that return them describe their columns."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesbandit._util.checks import as_menu, number
from bayesbandit._util.errors import InputError
from bayesbandit.wta.data.cells import Cells
from bayesbandit.wta.posterior.curves import ResponseCurves
from bayesbandit.wta.posterior.queries import Settings, check_tested, fixed_columns, single_timing

NOT_REACHED = "not reached"
CLEAR = 0.95  # a probability from which a direction is stated as a fact
_QUANTILES = {"low": 0.05, "high": 0.95}


def _draws(curve: xr.DataArray) -> Any:
    return curve.values.reshape(-1, *curve.shape[2:])


def _table(curve: xr.DataArray, key: str, keys: Any, **columns: Any) -> pd.DataFrame:
    """A row for each of the curve's groups, if it has any, and each of the `keys`."""
    levels = {"group": curve.group.values, key: keys} if "group" in curve.dims else {key: keys}
    index = pd.MultiIndex.from_product(levels.values(), names=list(levels))
    return pd.DataFrame({k: np.ravel(v) for k, v in columns.items()}, index=index).reset_index()


def _interval(name: str, draws: Any, method: Any = "linear") -> dict[str, Any]:
    return {
        f"{name}_{end}": np.quantile(draws, q, axis=0, method=method)
        for end, q in _QUANTILES.items()
    }


def estimate(name: str, draws: Any) -> dict[str, Any]:
    """The columns for a posterior mean and its 90% interval."""
    return {name: draws.mean(axis=0), **_interval(name, draws)}


def summary_table(
    cells: Cells,
    rates: Callable[..., xr.DataArray],
    amounts: Sequence[float] | None,
    against: float | None,
    at: Settings,
) -> pd.DataFrame:
    """Rate, lift and cost at each amount, from a function that gives the `rates` of amounts."""
    curve = rates(amounts)
    base = rates([cells.ends[0]], extrapolate=True) if against is None else rates([against])
    # Where timings are mixed, so is the bill: this share of the offers is paid to everyone.
    paid, timing = cells.table[cells.table.amount > 0], single_timing(cells, at)
    sent = paid.trials[paid.timing == "prepaid"].sum() / max(paid.trials.sum(), 1)
    sent = sent if timing is None else float(timing == "prepaid")
    against = base.amount.item()
    parts = [(sent * amount, (1 - sent) * amount) for amount in (curve.amount.values, against)]
    return _response_table(curve, base, *parts).assign(against=against)


def overall_table(
    curves: ResponseCurves,
    at: Settings,
    amounts: Sequence[float] | None = None,
    against: float | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Rate, lift and cost at each amount, for everyone together."""
    rates = partial(curves.overall, at=at, **options)
    return summary_table(curves.cells, rates, amounts, against, at)


def package_table(curves: ResponseCurves, at: Settings, forecast: bool = False) -> pd.DataFrame:
    """Everyone's rate, lift and cost for each pair of tested prepaid and promised parts."""
    gifts, promises = curves.cells.menu(5, "prepaid"), curves.cells.menu(5)
    rates = {
        gift: curves.overall(promises, {**(at or {}), "prepaid": gift}, forecast=forecast)
        for gift in gifts
    }
    base, least = rates[gifts[0]].isel(amount=[0]), (gifts[0], promises[0])
    tables = {
        gift: _response_table(curve, base, (gift, np.array(promises)), least)
        for gift, curve in rates.items()
    }
    table = pd.concat(tables, names=["prepaid"]).reset_index("prepaid").reset_index(drop=True)
    return table.rename(columns={"amount": "promised"})


def _response_table(
    curve: xr.DataArray, base: xr.DataArray, parts: tuple[Any, Any], base_parts: tuple[float, float]
) -> pd.DataFrame:
    """Rate, lift over the offer `base`, and cost per extra complete, with 90% intervals.

    The `parts` are what is prepaid and what is promised at each of the curve's amounts.
    """
    rate, base_rate = _draws(curve), _draws(base)
    lift = rate - base_rate
    outlay = parts[0] + parts[1] * rate - (base_parts[0] + base_parts[1] * base_rate)
    # Where money does not help, no price buys an extra complete.
    cost = np.divide(outlay, lift, out=np.full_like(lift, np.inf), where=lift > 0)
    paid = np.where(sum(parts) > sum(base_parts), 1, np.nan)
    median_cost = np.quantile(cost, 0.5, axis=0, method="nearest")
    costs = {"cost_per_extra": median_cost, **_interval("cost", cost, "nearest")}
    columns = estimate("rate", rate) | estimate("lift", lift)
    columns["chance_helps"] = (lift > 0).mean(axis=0) * paid
    columns |= {name: values * paid for name, values in costs.items()}
    return _table(curve, "amount", curve.amount.values, **columns)


def follow_up_table(curves: ResponseCurves, at: Settings, forecast: bool = False) -> pd.DataFrame:
    """The response of everyone who stayed silent, by first offer and by each amount from it up."""
    cells, rates, tables = curves.cells, partial(curves.by_group, at=at, forecast=forecast), []
    menu, shares = cells.menu(5), xr.DataArray(cells.group_shares.to_numpy(), dims="group")
    for index, earlier in enumerate(menu):
        if earlier <= cells.first_offers.amount.max():
            silent = shares * (1 - rates([earlier]).isel(amount=0, drop=True))
            won = (rates(menu[index:], earlier=earlier) * silent).sum("group") / silent.sum("group")
            columns = {"earlier": earlier, "amount": menu[index:]} | estimate("rate", _draws(won))
            tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def amount_table(curve: xr.DataArray, targets: Sequence[float]) -> pd.DataFrame:
    """The least amount that reaches each rate, searched only over the curve's amounts.

    Where a group's curve falls, as a curve of prices does, it is the most that keeps the rate.
    """
    wanted = [number(target, "A response rate", 0, 1) for target in targets]
    if not wanted:
        raise InputError("Give at least one response rate to reach.")
    rate, amounts = _draws(curve), curve.amount.values
    falling = (rate[..., -1] < rate[..., 0]).mean(axis=0) > CLEAR
    # A falling curve is searched from its far end, so its amounts are negated to keep their order.
    sign = np.where(falling, -1, 1)[:, None]
    in_turn = np.where(falling[:, None], -amounts[::-1], amounts)
    in_turn = np.pad(in_turn, [(0, 0), (0, 1)], constant_values=np.inf)
    best_so_far = np.maximum.accumulate(np.where(falling[:, None], rate[..., ::-1], rate), axis=-1)
    group = np.arange(len(falling))
    needed = sign * np.stack(
        [in_turn[group, (best_so_far < goal).sum(axis=-1)] for goal in wanted], -1
    )
    columns = {
        "amount": np.quantile(needed, 0.5, axis=0, method="nearest"),
        **_interval("amount", needed, "nearest"),
    }
    table = _table(
        curve,
        "rate",
        wanted,
        **columns,
        chance_reached=np.isfinite(needed).mean(axis=0),
        bound=np.where(falling, "at most", "at least").repeat(len(wanted)),
    )
    for name in columns:
        table[name] = table[name].astype(object).where(np.isfinite(table[name]), NOT_REACHED)
    return table


def willingness_table(
    curves: ResponseCurves, amounts: Sequence[float] | None, at: Settings, **options: Any
) -> pd.DataFrame:
    """The share of each group whose least acceptable amount lies between two of the amounts."""
    if curves.probability_money_helps(at) < 1 - CLEAR:
        raise InputError("Response falls with the amount, so this is no willingness to accept.")
    curve = curves.by_group(None if amounts is None else sorted(as_menu(amounts)), at, **options)
    tops = curve.amount.values
    # Where a drawn curve dips, nobody is taken to have been put off.
    at_most = np.maximum.accumulate(_draws(curve), axis=-1)
    share = np.diff(at_most, axis=-1, prepend=0, append=1)
    table = _table(curve, "up_to", [*tops, np.inf], **estimate("share", share))
    table.insert(1, "over", np.tile([np.nan, *tops], curve.sizes["group"]))
    return table


def search_grid(cells: Cells) -> list[float]:
    """Amounts over the tested range. Below the smallest payment tried, nothing is known."""
    tested = np.unique([*cells.table.amount, *cells.tested])
    paid = tested[tested > 0]
    between = np.geomspace(paid.min(), paid.max(), 60) if len(paid) else paid
    inside = [float(f"{amount:.3g}") for amount in between[1:-1]]
    return sorted({*(a for a in inside if paid.min() < a < paid.max()), *tested.tolist()})


def _with_expected(curves: ResponseCurves) -> pd.DataFrame:
    """The cells of first offers, and the completes that the model expects of them."""
    expected = curves.trace["posterior_predictive"].dataset["response"].values.mean(axis=(0, 1))
    return curves.cells.first_offers.assign(expected=pd.Series(expected))


def pooling_table(curves: ResponseCurves) -> pd.DataFrame:
    """By group and first offer: the `raw` rate, and the model's `pooled` one for those people."""
    keys = ["group", *["prepaid"] * curves.cells.has_two_parts, "amount"]
    sums = _with_expected(curves).groupby(keys)[["trials", "completes", "expected"]].sum()
    rates = sums.assign(raw=sums.completes / sums.trials, pooled=sums.expected / sums.trials)
    return rates.drop(columns="expected").reset_index()


def observed_table(curves: ResponseCurves, at: Settings) -> pd.DataFrame:
    """A row per group and amount: the `raw` rate, and the one `adjusted` to the curve's settings.

    An amount may have been tried only in a good year or with a short survey. So its rate is set
    as far from the curve as its people were from what the model expects of them. Where some
    people had just the settings asked for, only they are used.
    """
    check_tested(curves.cells, at, extrapolate=True)
    cells = _with_expected(curves)
    for column, value in fixed_columns(curves.cells, at).items():
        if column in cells:
            matching = cells[column] == value
            if matching.any():
                cells = cells[matching | ((cells.amount == 0) & (column == "timing"))]
    sums = cells.groupby(["group", "amount"])[["trials", "completes", "expected"]].sum()
    curve = curves.group_means(sorted(set(cells.amount)), at)
    rate, raw = curve.stack()[sums.index], sums.completes / sums.trials
    expected = (sums.expected / sums.trials).clip(1e-9, 1 - 1e-9)
    # The odds are scaled, which keeps a rate between 0 and 1.
    ratio = rate / (1 - rate) / (expected / (1 - expected))
    adjusted = raw * ratio / (1 - raw + raw * ratio)
    error = np.sqrt(rate * (1 - rate) / sums.trials)
    table = sums.drop(columns="expected").assign(raw=raw, adjusted=adjusted, error=error)
    return table.reset_index()
