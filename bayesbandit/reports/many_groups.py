"""Choose the groups that a report draws. Nobody reads a figure for each of hundreds."""

import pandas as pd

MOST_IN_DETAIL = 24
_LARGEST_SHOWN = 12


def in_detail(sizes: pd.Series) -> list[str]:
    """The groups in the index of `sizes`, in order: all or, if too many, the largest."""
    if len(sizes) <= MOST_IN_DETAIL:
        return list(sizes.index)
    return list(sizes.index[sizes.index.isin(sizes.nlargest(_LARGEST_SHOWN).index)])
