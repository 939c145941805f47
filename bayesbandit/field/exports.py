"""A study's data, in the shapes that other analyses take."""

import numpy as np
import pandas as pd

from bayesbandit.display import log
from bayesbandit.errors import InputError
from bayesbandit.field.books import Books
from bayesbandit.field.dispositions import OUTCOMES
from bayesbandit.tables.values import JOIN


def case_table(books: Books) -> pd.DataFrame:
    offers, counted = books.offers, books.counted
    completes = np.bincount(offers.group, counted, len(books.groups))
    shares = np.array(books.study.shares) * (completes > 0)
    weights = shares / max(shares.sum(), 1e-300) * completes.sum() / np.maximum(completes, 1)
    chances = books.probabilities[offers.batch, offers.group]
    columns = {
        "case_id": books.case_ids[offers.position],
        "group": books.groups[offers.group],
        "batch": offers.batch + 1,
        "offered_on": books.batch_days.astype(str)[offers.batch],
        "amount": books.amounts.astype(float)[offers.amount],
        "probability": chances[np.arange(len(chances)), offers.amount],
        # Names that Stata and R take as they are.
        **{
            f"p_{amount}".replace(".", "_"): chances[:, at]
            for at, amount in enumerate(books.amounts)
        },
        "outcome": np.array(OUTCOMES, dtype=object)[offers.outcome],
        "code": offers.code,
        "date": np.where(np.isnat(offers.day), "", offers.day.astype("U10")),
        "completed": counted.astype(int),
        "window_closed": books.settled[offers.batch].astype(int),
        "payout": offers.payout,
        "weight": np.where(counted, weights[offers.group], np.nan),
    }
    return pd.DataFrame(columns)


def wave_table(books: Books, name: str | None) -> pd.DataFrame:
    if not books.settled.any():
        raise InputError("No batch's window has closed yet, so there is no wave to export.")
    if not books.settled.all():
        log.warning("Left out %d batch(es) whose offers are still open.", (~books.settled).sum())
    invited = books.eligible() * books.settled[:, None, None]
    batch, group, amount = cells = np.nonzero(invited)
    labels = pd.Series(books.groups[group])
    parts = {}
    if len(books.group_columns) > 1:
        split = labels.str.split(JOIN, n=len(books.group_columns) - 1, expand=True)
        parts = dict(zip(books.group_columns, (split[place] for place in split), strict=True))
    columns = {
        "wave": name or str(books.batch_days[0]),
        "batch": batch + 1,
        "group": labels,
        "amount": books.amounts.astype(float)[amount],
        "timing": books.study.payment,
        "invited": invited[cells].astype(int),
        "completed": books.count(books.counted)[cells].astype(int),
    }
    return pd.DataFrame(columns | {key: part for key, part in parts.items() if key not in columns})


def payout_table(books: Books, number: int, which: np.ndarray) -> pd.DataFrame:
    columns = {
        "payout": number,
        "case_id": books.case_ids[books.offers.position[which]],
        "amount": books.amounts[books.offers.amount[which]],
        "currency": books.study.currency,
    }
    return pd.DataFrame(columns)
