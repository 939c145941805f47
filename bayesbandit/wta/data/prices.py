"""Put the amounts of different years into one year's money."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit._util.checks import number
from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.names import fold, listing, position
from bayesbandit.tables.parse import numbers, values
from bayesbandit.tables.read import Source, read_table
from bayesbandit.tables.table import ReadOptions, cell_text

type PriceIndex = Mapping[Any, float] | Source


def in_one_years_money(
    rows: pd.DataFrame, price_index: PriceIndex, prices_of: object, read: ReadOptions | None
) -> tuple[pd.DataFrame, str]:
    """The rows with their amounts converted, and the entry of the index that they are now in."""
    index = _read_index(price_index, read)
    names = sorted(index, key=int) if all(map(str.isdecimal, index)) else list(index)
    base = names[-1] if prices_of is None else names[position(prices_of, names, "year of prices")]
    known, waves = {fold(name): level for name, level in index.items()}, pd.unique(rows.wave)
    if absent := [wave for wave in waves if fold(wave) not in known]:
        raise InputError(
            f"The price index has no entry for the wave {listing(map(repr, absent))}, only "
            f"{listing(names)}. Its entries are named as the waves are ({argument('wave')})."
        )
    factor = rows.wave.map({wave: index[base] / known[fold(wave)] for wave in waves}).astype(float)
    money = rows.filter(["amount", "prepaid", "earlier"])
    # Four digits keep the amounts readable, whatever the currency.
    converted = money.mul(factor, axis=0).map(lambda amount: float(f"{amount:.4g}"))
    unchanged = (money <= 0) | np.asarray(factor == 1)[:, None]
    return rows.assign(**money.where(unchanged, converted)), base


def _read_index(given: PriceIndex, read: ReadOptions | None) -> dict[str, float]:
    if isinstance(given, Mapping | pd.Series):
        pairs = [(cell_text(name), level) for name, level in given.items()]
    else:
        table = read_table(given, ["wave", "year", "index"], read)
        names = values.labels(table.column("year" if table.has("year") else "wave"))
        pairs = list(zip(names, numbers.numbers(table.column("index")), strict=True))
    if not pairs or len({fold(name) for name, _ in pairs}) < len(pairs):
        raise InputError("A price index needs an entry for each wave, and each only once.")
    return {name: number(level, f"The price index for {name}", 1e-9) for name, level in pairs}
