"""A ledger's cases, offers, outcomes and payments, read into arrays.

Reading the largest tables is most of a command's time in a large study, so a second reading in one
transaction takes only what is new.
"""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit._util.arrays import Floats, Ints, Mask, Places
from bayesbandit.field.ledger.dispositions import INELIGIBLE, OUTCOMES, never_again
from bayesbandit.field.ledger.schema import last_entry, query, read, read_large
from bayesbandit.study.study import Study

ALONE = 0  # in place of a household
NO_DAY = np.datetime64("NaT", "D")


class CaseRows(NamedTuple):
    """The study's cases, in the order that they were added."""

    ids: pd.Index
    positions: Ints  # the ledger's row numbers for them
    groups: Places
    weights: Floats
    households: Ints


class OfferRows(NamedTuple):
    """The offers as the ledger stores them, in no set order."""

    position: NDArray[Any]
    decision: NDArray[Any]
    name: NDArray[Any]
    chances: NDArray[Any]


class LargeTables(NamedTuple):
    """The rows of the cases, offers and outcomes that stand, up to some entry."""

    cases: CaseRows
    offers: OfferRows
    outcomes: pd.DataFrame  # in the order that they were added
    through_entry: int

    def without(self, case_ids: list[str]) -> "LargeTables":
        """The same without some cases."""
        kept = ~self.cases.ids.isin(case_ids)
        gone = self.cases.positions[~kept]
        offered = ~np.isin(self.offers.position.astype(np.int64), gone)
        return self._replace(
            cases=CaseRows(*(column[kept] for column in self.cases)),
            offers=OfferRows(*(column[offered] for column in self.offers)),
            outcomes=self.outcomes[~self.outcomes.position.isin(gone)],
        )


def read_large_tables(database: sqlite3.Connection, earlier: LargeTables | None) -> LargeTables:
    """Read the large tables whole or, where their `earlier` rows still stand, only what is new."""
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
    """Whether the entries after one have undone nothing, and added no cases by an amendment."""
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
    index = np.searchsorted(positions[order], unusual.position.to_numpy(np.int64))
    weights, households = np.ones(len(ids)), np.full(len(ids), ALONE, np.int64)
    weights[index], households[index] = unusual.weight, unusual.household.to_numpy(np.int64)
    return CaseRows(
        pd.Index(ids[order], dtype=object), positions[order], groups[order], weights, households
    )


@dataclass(frozen=True)
class Offers:
    """Every offer made: the first ones in the order of `Invitations`, and then the follow-ups."""

    case: Places  # an index into `CaseRows`
    invitation: Places  # that case's index into `Invitations`
    group: Places
    offer: Places  # an index into `Study.all_offers`
    batch: Places  # counted from 0
    chances: NDArray[Any]  # in a household, its probabilities as JSON; otherwise None

    @classmethod
    def from_tables(cls, tables: LargeTables, study: Study, decisions: pd.Series) -> Self:
        """Put the stored offers in order. `decisions` has the ledger's number for each batch."""
        rows, position = tables.offers, tables.offers.position.astype(np.int64)
        offer = indices(rows.name, [offer.name for offer in study.all_offers])
        attempt = study.attempts[offer]
        order = np.lexsort([position, attempt])
        case = np.searchsorted(tables.cases.positions, position[order])
        return cls(
            case=case,
            invitation=np.searchsorted(case[: (attempt == 1).sum()], case),
            group=tables.cases.groups[case],
            offer=offer[order],
            batch=indices(rows.decision, decisions)[order],
            chances=rows.chances[order],
        )


@dataclass(frozen=True)
class Invitations:
    """Every case that was invited, and what came of it, in the order of the cases."""

    case: Places
    position: Places  # the ledger's row number for that case
    group: Places
    offer: Places  # its first offer, as an index into `Study.all_offers`
    batch: Places  # of that offer
    latest: Places  # the index into `Offers` of its follow-up or, without one, its first offer
    outcome: Places  # an index into OUTCOMES
    code: NDArray[Any]  # the AAPOR code, or ""
    day: NDArray[Any]  # of the outcome
    reason: NDArray[Any]  # for a correction, or for not taking a platform's word
    zones: NDArray[Any]  # the settings that the outcome's time was read under, or None
    corrected_in: Ints  # the ledger's entry of its last correction; 0 if it has had none
    overruled_through: NDArray[Any]  # after a correction, all imported rows up to this day are void
    claimed_in: Ints  # the last entry with a complete that was skipped or passed over; or 0
    payout: Places  # the number of its last payout; 0 if not paid
    paid_for: Places  # the index into `Offers` of the promise that its payments add up to

    @property
    def stays_ineligible(self) -> Mask:
        """The cases that were corrected to ineligible, which no import changes."""
        return np.asarray((self.corrected_in > 0) & (self.outcome == INELIGIBLE))

    @property
    def followed_up(self) -> Mask:
        return self.latest >= len(self.latest)


class Payments(NamedTuple):
    """Every payment, in the order that they were made."""

    payout: Ints
    invitation: Places
    attempt: Ints  # of the offer whose promise was paid
    is_top_up: Mask  # the promise of the case's other attempt had been paid already


def read_invitations(
    database: sqlite3.Connection, tables: LargeTables, offers: Offers, menu_size: int
) -> tuple[Invitations, Payments]:
    """What came of each invited case, and the payments made to them."""
    log, invited = tables.outcomes, int((offers.offer < menu_size).sum())
    position, first = tables.cases.positions[offers.case[:invited]], np.arange(invited)
    latest = first.copy()
    latest[offers.invitation[invited:]] = np.arange(invited, len(offers.case))

    def last_rows(rows: pd.DataFrame) -> Callable[[Any, Any], NDArray[Any]]:
        """For each invited case, a value from its last row, or another if it has none."""
        positions = pd.Index(rows.position.to_numpy(np.int64))
        kept = ~positions.duplicated(keep="last") & positions.isin(position)
        index = np.searchsorted(position, positions[kept])

        def last(values: Any, otherwise: Any) -> NDArray[Any]:
            result = np.full(invited, otherwise, dtype=values.dtype)
            result[index] = values[kept]
            return result

        return last

    paid = read(database, "payments", "position, payout, attempt").astype(np.int64)
    payments = Payments(
        payout=paid.payout.to_numpy(),
        invitation=np.searchsorted(position, paid.position),
        attempt=paid.attempt.to_numpy(),
        is_top_up=paid.position.duplicated().to_numpy(),
    )
    corrections = log[log.overrules.notna()]
    claims = query(
        database,
        "SELECT * FROM (SELECT entry, position FROM unused_rows WHERE outcome = 'complete' "
        "UNION SELECT entry, position FROM claims) WHERE entry IN standing ORDER BY entry",
    )
    outcome, correction, claim, payment = map(last_rows, (log, corrections, claims, paid))
    invitations = Invitations(
        case=offers.case[:invited],
        position=position,
        group=offers.group[:invited],
        offer=offers.offer[:invited],
        batch=offers.batch[:invited],
        latest=latest,
        outcome=outcome(indices(log.outcome, OUTCOMES), 0),
        code=outcome(log.code.to_numpy(), ""),
        day=outcome(as_days(log.day), NO_DAY),
        reason=outcome(log.reason.to_numpy(object), None),
        zones=outcome(log.zones.to_numpy(object), None),
        corrected_in=correction(corrections.entry.to_numpy(np.int64), 0),
        overruled_through=correction(as_days(corrections.overrules), NO_DAY),
        claimed_in=claim(claims.entry.to_numpy(np.int64), 0),
        payout=payment(payments.payout, 0),
        paid_for=np.where(payment(payments.attempt, 0) == 2, latest, first),
    )
    return invitations, payments


def read_refusals(database: sqlite3.Connection, outcomes: pd.DataFrame) -> pd.Series:
    """By position, the last entry with a row that bars further contact, whether used or not."""
    columns = ["entry", "position", "outcome", "code"]
    rows = pd.concat([outcomes[columns], read(database, "unused_rows", ", ".join(columns))])
    barring = rows[never_again(indices(rows.outcome, OUTCOMES), rows.code)]
    return barring[["entry", "position"]].astype(np.int64).groupby("position").entry.max()


def read_dated(database: sqlite3.Connection, table: str, column: str = "day") -> pd.DataFrame:
    """A table's standing rows, with each redated entry's right day in the `column` of dates."""
    rows = read(database, table)
    right_days = dict(read(database, "redatings", "mends, day").to_numpy())
    mended = rows.entry.isin(right_days.keys())
    rows.loc[mended, column] = [right_days[entry] for entry in rows.entry[mended]]
    return rows


def indices(labels: Any, known: Any) -> Places:
    """Each label's index among the known ones; −1 for any other."""
    found = pd.Index(known, dtype=object).get_indexer(pd.Index(labels, dtype=object))
    return np.asarray(found, dtype=np.int64)


def as_days(texts: pd.Series) -> NDArray[Any]:
    return np.array(texts.tolist(), dtype="datetime64[D]")
