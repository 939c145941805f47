"""Find what rows have in common, so that it is worked out once and not for each of them.

A panel of 100 groups, 20 waves and 8 amounts has 16,000 cells, but only 800 points on its curves.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Indices
from bayesbandit.wta.data.cells import is_follow_up
from bayesbandit.wta.model.equations import ARM, CURVE_POINT, LINK, SETTING, TARGETS, Shift
from bayesbandit.wta.model.terms import KNOTS, Term

_OFFER_AND_COUNTS = ["amount", "prepaid", "earlier", "trials", "completes"]


class Patterns(NamedTuple):
    """Rows that are alike in some respect."""

    examples: pd.DataFrame  # a row for each pattern
    of_row: Indices  # each row's place among those


def patterns_of(rows: pd.DataFrame) -> dict[str, Patterns]:
    """The rows' settings (all but the offer), curve points (group and offer) and arms."""
    keys = {
        SETTING: rows.drop(columns=_OFFER_AND_COUNTS, errors="ignore").assign(
            again=is_follow_up(rows)
        ),
        CURVE_POINT: rows.filter(["group", "amount", "prepaid"]),
        ARM: rows[["wave", "amount"]],
    }
    found = {}
    for kind, columns in keys.items():
        of_row = (
            columns.groupby(list(columns), sort=False, dropna=False).ngroup().to_numpy(np.uint32)
        )
        first = np.unique(of_row, return_index=True)[1]
        found[kind] = Patterns(rows.iloc[first].reset_index(drop=True), of_row)
    return found


def kind_for(term: Term) -> str:
    """The kind of pattern whose rows a term treats alike."""
    keys = {term.across, term.within}
    if keys & KNOTS.keys():
        return ARM if "wave" in keys else CURVE_POINT
    return CURVE_POINT if term.target == "midpoint" else SETTING


def shifts_by(term: Term) -> list[Shift]:
    """The shifts that a term's coefficients are added to."""
    own = (TARGETS[term.target], kind_for(term))
    return [own, (LINK, SETTING)] if term.sets_group_level else [own]
