"""Read the ledger's largest tables, which is most of a command's time in a large study."""

import sqlite3
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit._util.arrays import Floats, Ints, Places
from bayesbandit.field.ledger.schema import last_entry, query, read_large

ALONE = 0  # in place of a household


class CaseRows(NamedTuple):
    """In the order that they were added."""

    ids: pd.Index
    positions: Ints  # the ledger's own numbers for them
    groups: Places
    weights: Floats
    households: Ints


class OfferRows(NamedTuple):
    """As the ledger has them, in no set order."""

    position: NDArray[Any]
    decision: NDArray[Any]
    name: NDArray[Any]
    chances: NDArray[Any]


class LargeTables(NamedTuple):
    cases: CaseRows
    offers: OfferRows
    outcomes: pd.DataFrame  # in the order that they were added
    through_entry: int


def large_tables(database: sqlite3.Connection, earlier: LargeTables | None) -> LargeTables:
    """Read them all or, where their `earlier` rows still stand, only what is new."""
    if earlier and not _has_only_grown(database, earlier.through_entry):
        earlier = None
    after = earlier.through_entry if earlier else 0
    offers = OfferRows(*read_large(database, "offers", *OfferRows._fields, after_entry=after))
    outcomes = query(
        database,
        "SELECT * FROM outcomes WHERE entry > ? AND entry IN standing ORDER BY rowid",
        after,
    )
    if not earlier:
        return LargeTables(_cases_in(database), offers, outcomes, last_entry(database))
    both = map(np.concatenate, zip(earlier.offers, offers, strict=True))
    return LargeTables(
        earlier.cases,
        OfferRows(*both) if len(offers.position) else earlier.offers,
        pd.concat([earlier.outcomes, outcomes], ignore_index=True),
        last_entry(database),
    )


def _has_only_grown(database: sqlite3.Connection, since: int) -> bool:
    """And not by cases, which only an amendment adds."""
    statement = "SELECT 1 FROM entries WHERE entry > ? AND kind IN ('undo', 'amendment')"
    return database.execute(statement, [since]).fetchone() is None


def _cases_in(database: sqlite3.Connection) -> CaseRows:
    ids, *numbers = read_large(database, "cases", "case_id", "position", "group_id")
    positions, groups = np.array(numbers, dtype=np.int64)
    order = positions.argsort(kind="stable")

    # Most studies have neither design weights nor households.
    unusual = query(
        database,
        f"SELECT position, weight, coalesce(household, {ALONE}) AS household FROM cases "
        "WHERE (weight != 1 OR household NOT NULL) AND entry IN standing",
    )
    places = np.searchsorted(positions[order], unusual.position.to_numpy(np.int64))
    weights, households = np.ones(len(ids)), np.full(len(ids), ALONE, np.int64)
    weights[places], households[places] = unusual.weight, unusual.household.to_numpy(np.int64)
    return CaseRows(
        pd.Index(ids[order], dtype=object), positions[order], groups[order], weights, households
    )
