"""What covariates and timing do to response, and to the effect of money."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesbandit._util.arrays import Floats
from bayesbandit._util.display import amount_text
from bayesbandit.wta.data.cells import Cells, covariate
from bayesbandit.wta.posterior.curves import ResponseCurves
from bayesbandit.wta.posterior.queries import Settings, with_setting
from bayesbandit.wta.posterior.tables import CLEAR, estimate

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
        """How much more money does at the one of the `extremes` than at the other."""
        least, most = self.extremes
        return self.lift[:, most] - self.lift[:, least]

    @property
    def changes_what_money_does(self) -> bool:
        return self.is_clear(self.gap)

    def condition(self, index: int) -> str:
        """One of the setting's values, in words."""
        value = self.values[index]
        return f"{self.setting} is {f'“{value}”' if isinstance(value, str) else amount_text(value)}"

    def is_clear(self, between_extremes: Floats) -> bool:
        """Whether a gap is more than chance, which moves the extremes of many values apart."""
        pairs = len(self.values) * (len(self.values) - 1)
        z_score = ndtri(1 - (1 - CLEAR) / pairs)
        return bool(between_extremes.mean() > z_score * between_extremes.std())


def estimate_effects(curves: ResponseCurves, at: Settings) -> list[Effect]:
    """The effect of each covariate and of timing. Those that most change money's come first."""
    menu, effects = sorted({*curves.cells.menu(), *curves.cells.ends}), []
    for setting, values in _settings(curves.cells).items():
        settings = [with_setting(at, setting, value) for value in values]
        rates = [curves.overall(menu, at_value, extrapolate=True).values for at_value in settings]
        draws = np.stack(rates, axis=2).reshape(-1, len(values), len(menu))
        matters = np.array(menu) > (0 if setting == "timing" else -1)  # no payment has no timing
        lift = draws[..., -1] - draws[..., 0]
        effects.append(Effect(setting, values, draws[..., matters].mean(axis=2), lift))
    return sorted(effects, key=lambda found: (not found.changes_what_money_does, -found.gap.mean()))


def _settings(cells: Cells) -> dict[str, list[Any]]:
    """The values to compare: a number's usual low and high, or categories, the commonest first."""
    columns = {"timing": "timing"} | {name: covariate(name) for name in cells.covariates}
    settings = {}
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
        columns |= estimate("change", (rate - rate[:, :1]) * is_another) | estimate("lift", lift)
        columns |= estimate("lift_change", (lift - lift[:, :1]) * is_another)
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)
