"""What covariates and timing do to response, and to the effect of money."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesbandit._util.arrays import Floats
from bayesbandit._util.names import fold
from bayesbandit.wta.data.cells import Cells, covariate
from bayesbandit.wta.posterior.questions import Settings
from bayesbandit.wta.posterior.summaries import CLEAR, interval
from bayesbandit.wta.posterior.tested import ends_of

if TYPE_CHECKING:
    from bayesbandit.wta.posterior.fit import Fit

_USUAL = [0.1, 0.9]  # a numeric covariate is compared between these quantiles of the people
COLUMNS = ["setting", "value", "against"] + [
    name + end for name in ("change", "lift", "lift_change") for end in ("", "_low", "_high")
]


class Effect(NamedTuple):
    """Draws (draw, value) for everyone, at each value of one setting. The first is the base."""

    setting: str
    values: list[Any]
    rate: Floats  # averaged over the tested amounts
    lift: Floats  # from the least of them to the most

    @property
    def extremes(self) -> tuple[int, int]:
        """The values at which money does least and most."""
        order = self.lift.mean(axis=0).argsort()
        return int(order[0]), int(order[-1])

    @property
    def gap(self) -> Floats:
        """How much more it does at the one than at the other."""
        least, most = self.extremes
        return self.lift[:, most] - self.lift[:, least]

    @property
    def changes_what_money_does(self) -> bool:
        return self.is_clear(self.gap)

    def is_clear(self, between_extremes: Floats) -> bool:
        """The more values there are, the further apart the extremes lie by chance."""
        pairs = len(self.values) * (len(self.values) - 1)
        return bool(
            between_extremes.mean() > ndtri(1 - (1 - CLEAR) / pairs) * between_extremes.std()
        )


def effects_of(fit: "Fit", at: Settings) -> list[Effect]:
    """The settings that matter most to money's effect come first."""
    menu, effects = sorted({*fit.cells.menu(), *ends_of(fit.cells)}), []
    for setting, values in _settings(fit.cells).items():
        rates = [
            fit.overall(menu, at_value(at, setting, value), extrapolate=True) for value in values
        ]
        draws = np.stack([own.values.reshape(-1, len(menu)) for own in rates], axis=1)
        matters = np.array(menu) > (0 if setting == "timing" else -1)  # no payment has no timing
        effects.append(
            Effect(
                setting, values, draws[..., matters].mean(axis=2), draws[..., -1] - draws[..., 0]
            )
        )
    return sorted(effects, key=lambda own: (not own.changes_what_money_does, -own.gap.mean()))


def at_value(at: Settings, setting: str, value: Any) -> dict[str, Any]:
    return {name: own for name, own in (at or {}).items() if fold(name) != fold(setting)} | {
        setting: value
    }


def _settings(cells: Cells) -> dict[str, list[Any]]:
    """The values to compare: a number's usual low and high, or categories, the commonest first."""
    columns, settings = (
        {"timing": "timing"} | {name: covariate(name) for name in cells.covariates},
        {},
    )
    for name, column in columns.items():
        people = cells.table.groupby(column).trials.sum().drop("", errors="ignore")
        if len(people) < 2:
            continue
        if cells.is_numeric(column):
            usual = people.index[np.searchsorted(people.cumsum() / people.sum(), _USUAL)]
            ends = usual if usual.is_unique else people.index[[0, -1]]
            rounded = [float(f"{value:.3g}") for value in ends]
            settings[name] = rounded if rounded[0] < rounded[1] else list(ends)
        else:
            settings[name] = list(dict.fromkeys([people.idxmax(), *cells.levels(column)]))
    return settings


def effect_table(effects: list[Effect]) -> pd.DataFrame:
    tables = []
    for setting, values, rate, lift in effects:
        columns: dict[str, Any] = {"setting": setting, "value": values, "against": values[0]}
        is_another = np.where(np.arange(len(values)) > 0, 1, np.nan)
        figures = {
            "change": (rate - rate[:, :1]) * is_another,
            "lift": lift,
            "lift_change": (lift - lift[:, :1]) * is_another,
        }
        for name, draws in figures.items():
            columns |= {name: draws.mean(axis=0), **interval(name, draws)}
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)
