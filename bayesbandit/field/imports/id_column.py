"""Find the case id of each row of an export. The wrong column would pay the wrong people."""

import re
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.names import listing, suggestion
from bayesbandit.field.imports.platforms import Platform
from bayesbandit.tables.parse import values
from bayesbandit.tables.table import Table, cell_text, header_key

_MOSTLY_OPENED = 0.75
_LIKE_IDS = re.compile(r"(?i:(^|[\W_])(p?id|code|token))$|[a-z]I[dD]$")


def ids_in(table: Table, whole: Table, platform: Platform, case_ids: pd.Index) -> NDArray[Any]:
    """The ids of some rows of a `whole` export, from the usual columns, if beyond doubt."""
    names = [table.header(name) for name in ("case_id", *platform.ids) if table.has(name)]
    usual = {
        name: _texts(table, name) for name in dict.fromkeys([*names, platform.record_id]) if name
    }
    filled = {name: texts for name, texts in usual.items() if (texts != "").any()}
    plausible = {name: texts for name, texts in filled.items() if _are_mostly(texts, case_ids)}
    record_id = platform.record_id
    if record_id in plausible and record_id not in names and _may_be_numbering(whole, record_id):
        del plausible[record_id]
        if not plausible:
            raise InputError(
                f"In {table.source}, {record_id!r} may only number the responses, as it does in a "
                f"public survey. Name the column of case ids with {argument('case_id')}, even if "
                f"it is that one: {listing(table.cells.columns)}."
            )
    if not usual:
        raise no_id_column(table)
    if not plausible:  # recording will say what is wrong with these
        return values.ids(table.column(next(iter(filled or usual))))
    rivals = _rivals(table, platform, case_ids)
    for (one, first), (other, second) in combinations((plausible | rivals).items(), 2):
        if one in plausible and ((first != second) & (first != "") & (second != "")).any():
            raise InputError(
                f"In {table.source}, both {one!r} and {other!r} hold this study's ids, and they "
                f"differ. Name the right one with {argument('case_id')}."
            )
    ids = np.full(len(table), "", dtype=object)
    for name in plausible:  # some may have come by one link, and some by another
        ids = np.where(ids == "", values.ids(table.column(name)), ids)
    return ids


def no_id_column(table: Table) -> InputError:
    return InputError(
        f"Name the column of case ids in {table.source} with {argument('case_id')}. "
        f"{suggestion('case_id', list(table.cells.columns))}"
    )


def _texts(table: Table, name: str) -> NDArray[Any]:
    column = table.glance(name)
    return column.spread(list(map(cell_text, column.values)))


def _are_mostly(ids: NDArray[Any], case_ids: pd.Index) -> bool:
    given = ids[ids != ""]
    return bool(len(given) and 2 * (case_ids.get_indexer(given) >= 0).sum() >= len(given))


def _may_be_numbering(export: Table, record_id: str) -> bool:
    """Whether record ids may only be REDCap's count of responses.

    Whole numbers may be, unless many records were there before any survey began.
    """
    ids = _texts(export, record_id)
    if not all(re.fullmatch(r"[1-9]\d*", text) for text in set(ids)):
        return False
    opened: set[str] = set()
    for name in export.unique_headers:
        if header_key(name).endswith("timestamp"):
            opened |= set(ids[~values.missing(export.glance(name))])
    return len(opened) > _MOSTLY_OPENED * len(set(ids))


def _rivals(table: Table, platform: Platform, case_ids: pd.Index) -> dict[str, NDArray[Any]]:
    """Other columns that are named like ids and hold this study's, a different one in most rows."""
    numbering = set(map(header_key, [*platform.numbering, platform.record_id]))
    columns = {
        name: _texts(table, name)
        for name in table.unique_headers
        if _LIKE_IDS.search(name) and header_key(name) not in numbering
    }
    return {
        name: ids
        for name, ids in columns.items()
        if _are_mostly(ids, case_ids) and 2 * len(set(ids) - {""}) > (ids != "").sum()
    }
