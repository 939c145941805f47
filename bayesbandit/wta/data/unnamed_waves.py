"""Stop when a file seems to hold several waves that were not named.

If the waves had different amounts, the difference between them would pass for an effect of money.
"""

import re

import numpy as np
import pandas as pd

from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.names import fold, listing
from bayesbandit.tables.parse import values
from bayesbandit.tables.table import Column, Table, header_key
from bayesbandit.wta.data.rows import MAX_WAVES, Roles

_WAVE_WORDS = re.compile(
    r"wave|year|yr|round|survey|study|experiment|cohort|phase|month|quarter|"
    r"welle|jahr|vague|année|annee|ola|año|ronda"
)
_PERSONAL_WORDS = re.compile(r"birth|born|yob|dob|geburt|naissance|nacimiento|age|years")
_BY_CHANCE = 1e-3
_SLIGHT = 0.1  # Cramér's V: in a large file, smaller differences are certain but harmless
_AMOUNT_BANDS = 6


def check_no_unnamed_wave(table: Table, roles: Roles, rows: pd.DataFrame) -> None:
    used = set(map(header_key, roles.columns))
    unused = [
        name
        for name in table.cells.columns[~table.cells.columns.duplicated(keep=False)]
        if header_key(name) not in used
    ]
    for column in filter(_looks_like_waves, map(table.glance, unused)):
        if _amounts_differ(column, rows):
            raise InputError(
                f"{table.source}, column {column.name!r} looks like it names waves "
                f"({listing(sorted(column.texts(), key=values.natural_order), 4)}), and they had "
                "different amounts. The difference between them would be taken for an effect of "
                f"money. Name it with {argument('wave', column.name)} or, if this is really one "
                f"survey, say so with {argument('one_wave', True)}."
            )


def _looks_like_waves(column: Column) -> bool:
    if not 1 < len(column.values) <= MAX_WAVES:
        return False
    words = re.findall(r"[^\W\d_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name)))
    if any(map(_PERSONAL_WORDS.fullmatch, words)):
        return False
    all_years = all(re.fullmatch(r"(19|20)\d\d|", text) for text in column.texts())
    return all_years or any(map(_WAVE_WORDS.fullmatch, words))


def _amounts_differ(column: Column, rows: pd.DataFrame) -> bool:
    from scipy.special import chdtrc

    total = rows.amount + rows.get("prepaid", 0)
    rank = total.rank(method="dense").to_numpy() - 1
    band = (rank * min(1, _AMOUNT_BANDS / (rank.max() + 1))).astype(int)
    people = rows.trials.groupby([column.codes, band]).sum().unstack(fill_value=0)
    seen = people.loc[people.any(axis=1), people.any(axis=0)].to_numpy()
    if min(seen.shape) < 2:
        return False
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
    chi_square = ((seen - expected) ** 2 / expected).sum()
    association = np.sqrt(chi_square / seen.sum() / (min(seen.shape) - 1))
    freedom = (seen.shape[0] - 1) * (seen.shape[1] - 1)
    return bool(chdtrc(freedom, chi_square) < _BY_CHANCE and association > _SLIGHT)
