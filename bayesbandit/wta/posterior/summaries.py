"""Turn draws of a curve into the tables that decisions are made from."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesbandit._util.checks import number
from bayesbandit._util.errors import InputError

NOT_REACHED = "not reached"
CLEAR = 0.95  # a probability from which a direction is stated as a fact
_QUANTILES = {"low": 0.05, "high": 0.95}


def _draws(curve: xr.DataArray) -> Any:
    return curve.values.reshape(-1, *curve.shape[2:])


def _table(curve: xr.DataArray, key: str, keys: Any, **columns: Any) -> pd.DataFrame:
    index = pd.MultiIndex.from_product([curve.group.values, keys], names=["group", key])
    return pd.DataFrame({k: np.ravel(v) for k, v in columns.items()}, index=index).reset_index()


def interval(name: str, draws: Any, method: Any = "linear") -> dict[str, Any]:
    return {
        f"{name}_{end}": np.quantile(draws, q, axis=0, method=method)
        for end, q in _QUANTILES.items()
    }


def response_table(
    curve: xr.DataArray, base: xr.DataArray, parts: tuple[Any, Any], base_parts: tuple[float, float]
) -> pd.DataFrame:
    """Rate, lift over the offer `base`, and cost per extra complete, with 90% intervals.

    The `parts` are what is prepaid and what is promised at each of the curve's amounts.
    """
    rate, amounts, base_rate = _draws(curve), curve.amount.values, _draws(base)
    lift = rate - base_rate
    outlay = parts[0] + parts[1] * rate - (base_parts[0] + base_parts[1] * base_rate)
    # Where money does not help, no price buys an extra complete.
    cost = np.divide(outlay, lift, out=np.full_like(lift, np.inf), where=lift > 0)
    paid = np.where(sum(parts) > sum(base_parts), 1, np.nan)
    costs = {
        "cost_per_extra": np.quantile(cost, 0.5, axis=0, method="nearest"),
        **interval("cost", cost, "nearest"),
    }
    return _table(
        curve,
        "amount",
        amounts,
        rate=rate.mean(axis=0),
        **interval("rate", rate),
        lift=lift.mean(axis=0),
        **interval("lift", lift),
        chance_helps=(lift > 0).mean(axis=0) * paid,
        **{name: values * paid for name, values in costs.items()},
    )


def follow_up_table(rates: xr.DataArray, earlier: float) -> pd.DataFrame:
    """From draws (chain, draw, amount) of the follow-ups to one first offer."""
    draws = _draws(rates.transpose("chain", "draw", "amount"))
    columns = {"earlier": earlier, "amount": rates.amount.values, "rate": draws.mean(axis=0)}
    return pd.DataFrame(columns | interval("rate", draws))


def amount_table(curve: xr.DataArray, targets: Sequence[float]) -> pd.DataFrame:
    """The least amount that reaches each rate, searched only over the curve's own amounts.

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
        **interval("amount", needed, "nearest"),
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


def willingness_table(curve: xr.DataArray) -> pd.DataFrame:
    """The share of each group whose least acceptable amount lies between two of the curve's."""
    amounts = curve.amount.values
    # Where a drawn curve dips, nobody is taken to have been put off.
    at_most = np.maximum.accumulate(_draws(curve), axis=-1)
    share = np.diff(at_most, axis=-1, prepend=0, append=1)
    table = _table(
        curve, "up_to", [*amounts, np.inf], share=share.mean(axis=0), **interval("share", share)
    )
    table.insert(1, "over", np.tile([np.nan, *amounts], curve.sizes["group"]))
    return table


def search_grid(tested: np.ndarray) -> list[float]:
    """Amounts over the tested range. Below the smallest payment tried, nothing is known."""
    paid = tested[tested > 0]
    between = np.geomspace(paid.min(), paid.max(), 60) if len(paid) else paid
    inside = [float(f"{amount:.3g}") for amount in between[1:-1]]
    return sorted({*(a for a in inside if paid.min() < a < paid.max()), *tested.tolist()})
