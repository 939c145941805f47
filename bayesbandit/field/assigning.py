"""Turn a batch decision into offers to particular cases."""

import sqlite3
from datetime import date, timedelta
from itertools import product, repeat

import numpy as np
import pandas as pd

from bayesbandit.display import log
from bayesbandit.errors import InputError
from bayesbandit.field.books import Books
from bayesbandit.field.ledger import append


def assign(database: sqlite3.Connection, books: Books, on: date) -> pd.DataFrame:
    """The offers of a day: those in the ledger if it has that batch, and otherwise new ones."""
    if same := np.flatnonzero(books.batch_days == np.datetime64(on)).tolist():
        log.info("Batch %d was assigned on %s; these are the same offers.", same[0] + 1, on)
        own = books.offers.batch == same[0]
        position, amount = books.offers.position[own], books.offers.amount[own]
        return _table(books, same[0] + 1, position, amount, books.probabilities[same[0]])
    _check_timing(books, on)

    from bayesbandit.allocation.decide import decide
    from bayesbandit.numerics.streams import new_streams

    number, seed = len(books.batches) + 1, books.study.seed or 0
    batch = decide(books.setting(), books.history(on), new_streams([seed, number, 0]))
    position, amount = _draw_cases(books, batch.offers.astype(np.int64), [seed, number, 1])
    if not len(position) and _unheard(books, on):
        log.warning("No money is free until those outcomes are in. No batch was used up.")
        return _table(books, number, position, amount, batch.probabilities)
    if not len(position):
        log.warning("Batch %d is empty: no cases are left, or no money is free.", number)
    budget = str(books.study.budget)
    append(database, "batches", batch=[number], day=[str(on)], risk=[batch.risk], budget=[budget])
    groups, amounts = zip(*product(books.groups, map(str, books.amounts)), strict=True)
    chances = batch.probabilities.ravel().tolist()
    append(
        database,
        "probabilities",
        batch=repeat(number),
        group_name=groups,
        amount=amounts,
        probability=chances,
    )
    offered = map(str, books.amounts[amount])
    append(database, "offers", position=position.tolist(), batch=repeat(number), amount=offered)
    return _table(books, number, position, amount, batch.probabilities)


def _check_timing(books: Books, on: date) -> None:
    study, done = books.study, len(books.batches)
    if not done:
        return
    last = books.batch_days[-1].item()
    if on < last:
        raise InputError(f"No batch was assigned on {on}, and a new one cannot come before {last}.")
    if done >= study.batches:
        raise InputError(
            f"All {done} batches are assigned, the last on {last}. To add more, use "
            "`bayesbandit field amend --batches`."
        )
    due = last + timedelta(study.days_between_batches)
    if (on - due).days > 365:
        raise InputError(
            f"The next batch is due on {due}, and {on} is over a year later. Check the date."
        )
    if on < due:
        log.warning("This is a new batch, ahead of its date (%s). The last was on %s.", due, last)
    if unheard := _unheard(books, on):
        log.warning(
            "The window of batch %d has ended, but no import has reached its end, so it teaches "
            "nothing yet. Record outcomes before assigning.",
            unheard[0],
        )


def _unheard(books: Books, on: date) -> list[int]:
    """The batches whose window has ended by a day, though no import says so."""
    ended = books.batch_days <= np.datetime64(on - timedelta(books.study.response_window_days))
    return [int(place) + 1 for place in np.flatnonzero(ended & ~books.settled)]


def _draw_cases(books: Books, offers: np.ndarray, seed: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Shuffle each group's uninvited cases, and deal the group's offers to the first of them."""
    uninvited = np.ones(len(books.case_ids), dtype=bool)
    uninvited[books.offers.position] = False
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(uninvited))
    queue = shuffled[np.argsort(books.case_groups[shuffled], kind="stable")]
    starts = np.searchsorted(books.case_groups[queue], range(len(offers)))
    position = np.concatenate(
        [queue[at : at + n] for at, n in zip(starts, offers.sum(axis=1), strict=True)]
    )
    amount = np.repeat(np.indices(offers.shape)[1].ravel(), offers.ravel())
    order = position.argsort()
    return position[order], amount[order]


def _table(
    books: Books, batch: int, position: np.ndarray, amount: np.ndarray, chances: np.ndarray
) -> pd.DataFrame:
    group = books.case_groups[position]
    columns = {
        "case_id": books.case_ids[position],
        "group": books.groups[group],
        "amount": books.amounts.astype(float)[amount],
        "batch": batch,
        "probability": chances[group, amount],
    }
    return pd.DataFrame(columns).astype({"case_id": str, "group": str})
