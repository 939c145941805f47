"""Nobody reads a figure for each of hundreds of groups, so a report then details only a few."""

import pandas as pd

MOST_IN_DETAIL = 24
_OF_MORE = 12


def in_detail(sizes: pd.Series) -> list[str]:
    """All the groups that `sizes` has by name or, if they are too many, the largest. In order."""
    if len(sizes) <= MOST_IN_DETAIL:
        return list(sizes.index)
    return list(sizes.index[sizes.index.isin(sizes.nlargest(_OF_MORE).index)])
