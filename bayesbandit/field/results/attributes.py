"""Read what another file says of a study's cases, as numbers whose means can be compared."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats
from bayesbandit._util.errors import InputError
from bayesbandit._util.names import listing
from bayesbandit.field.contacts.columns import what_it_holds
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.frames.columns import read_with_ids
from bayesbandit.tables.parse import codes, numbers, values
from bayesbandit.tables.read import Source
from bayesbandit.tables.table import Column, ReadOptions

MAX_CATEGORIES = 20
_FEWEST = 5  # people in a category, for a report to name it
_RARE = "(rare values)"

type Attributes = dict[tuple[str, str], Floats]  # by column and category: a value for each case


def attributes_in(
    source: Source | None,
    state: StudyState,
    columns: Sequence[str],
    case_id: str,
    read: ReadOptions | None,
) -> Attributes:
    """Read some columns for each case: numbers as "mean", and a 1 or 0 per category of text.

    A case without a row or a value has NaN.
    """
    if source is None:
        return {}
    table, ids = read_with_ids(source, case_id, columns, read)
    known = ids.isin(state.case_ids)
    if 2 * known.sum() < (ids != "").sum():
        raise InputError(
            f"Most ids in {table.source} are not cases in this study: {listing(ids[~known], 5)}. "
            "Check the column of ids, and that they have kept any leading zeros."
        )
    table, ids = table.where(known), ids[known]
    table.refuse(
        case_id, ids.duplicated(), "is an id that an earlier row has too. Keep one row a case."
    )
    row, found = ids.get_indexer(state.case_ids), {}
    for name in columns:
        if what_it_holds(name) not in (None, "place"):
            raise InputError(
                f"The column {name!r} holds contact details, which no report may show."
            )
        column = table.column(name)
        is_measured = codes.holds_quantities(column)
        present = ~(codes.missing(column) if is_measured else values.missing(column))
        if not present.any():
            raise InputError(f"{table.source}, column {name!r} has no value for any case.")
        read_as = _as_mean if is_measured else _as_shares
        for category, numeric in read_as(table.where(present).column(name)).items():
            by_row = np.full(len(table) + 1, np.nan)
            by_row[:-1][present] = numeric
            found[table.header(name), category] = by_row[row]
    return found


def _as_mean(labelled: Column) -> dict[str, Floats]:
    column = codes.unlabelled(labelled)
    column.refuse(
        ~numbers.readable(column),
        "is not a number, though most of its column is. If it means no answer, make it blank.",
    )
    return {"mean": numbers.numbers(column)}


def _as_shares(column: Column) -> dict[str, Floats]:
    labels = pd.Series(values.labels(column))
    if labels.nunique() > MAX_CATEGORIES:
        raise InputError(
            f"{column.table.source}, column {column.name!r} has {labels.nunique():,} different "
            f"values; the limit is {MAX_CATEGORIES}. Group them first."
        )
    labels = labels.mask(labels.map(labels.value_counts()) < _FEWEST, _RARE)
    names = sorted(set(labels), key=values.natural_order)
    if len(names) == 2:  # the share of the one says all about the other
        names = [name for name in names if name != _RARE][-1:]
    return {name: (labels == name).to_numpy(float) for name in names}
