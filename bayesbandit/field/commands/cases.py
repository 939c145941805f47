"""Take a frame's cases into the ledger: only ids, groups, design weights and hashes."""

import hashlib
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats, Places
from bayesbandit.field.contacts import checksums
from bayesbandit.field.ledger.records import ALONE
from bayesbandit.field.ledger.schema import Entry
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.frames.columns import design_weights, household_names, read_frame
from bayesbandit.frames.grouping import columns_named, grouped
from bayesbandit.study.study import Study
from bayesbandit.tables.read import Source
from bayesbandit.tables.table import ReadOptions, Table


class Cases(NamedTuple):
    """A frame's cases, sorted by id so that the order of its rows makes no difference."""

    ids: pd.Index
    group: Places  # among the study's groups
    weight: Floats
    household: Places  # a hash of its name, or ALONE
    rows: Places  # in the frame
    frame: Table
    row_checksums: checksums.Checksums  # of the contact details, by row of the frame


def cases_in(table: Table, ids: pd.Index, group: Places, study: Study) -> Cases:
    """The cases of a frame whose rows have these ids and groups."""
    order = ids.argsort()
    home, names = pd.factorize(household_names(table, study.household))
    hashes = np.array([_hashed(name, study.seed) for name in names], dtype=np.int64)
    weight = design_weights(table, study.weight)
    household, by_row = hashes[home][order], checksums.compute(table)
    return Cases(ids[order], group[order], weight[order], household, order, table, by_row)


def _hashed(household: str, seed: int | None) -> int:
    """Hash a household's name, which may be an address. New members can still be recognised."""
    digest = hashlib.blake2s(f"{seed} {household}".encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True) if household else ALONE


def read_more_cases(
    source: Source, state: StudyState, case_id: str, read: ReadOptions | None
) -> Cases:
    """A frame for a study that has begun. Its groups must be among the ledger's."""
    columns = state.group_columns
    table, ids = read_frame(source, case_id, [*columns, *columns_named(state.study)], read)
    if len(state.groups) == 1 and columns == ["group"] and not table.has("group"):
        columns = []
    codes, found = grouped(table, columns, list(state.groups))
    indices = pd.Index(state.groups).get_indexer(list(found))
    return cases_in(table, ids, indices[codes], state.study)


def add_cases(entry: Entry, cases: Cases, which: Places) -> None:
    """Put some of the cases into the ledger."""
    (last,) = entry.database.execute("SELECT coalesce(max(position), 0) FROM cases").fetchone()
    positions = last + 1 + np.arange(len(which))
    entry.add_rows(
        "cases",
        position=positions.tolist(),
        case_id=cases.ids[which].tolist(),
        group_id=cases.group[which].tolist(),
        household=[None if home == ALONE else home for home in cases.household[which].tolist()],
        weight=cases.weight[which].tolist(),
    )
    checksums.store(entry, positions, checksums.select(cases.row_checksums, cases.rows[which]))
