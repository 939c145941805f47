"""Read which rows of past waves are follow-ups, and refuse layouts that would bend the curve."""

import numpy as np
import pandas as pd

from bayesbandit._util.display import amount_text
from bayesbandit._util.errors import InputError, argument
from bayesbandit.tables.parse import numbers, values
from bayesbandit.tables.table import Table
from bayesbandit.wta.data.cells import FIRST_OFFER, is_follow_up


def with_earlier(rows: pd.DataFrame, table: Table, column: str | None) -> pd.DataFrame:
    """Add `earlier`, as `Cells` has it, to the rows read from a table; if any is a follow-up."""
    if column is None or not (again := ~values.missing(table.column(column))).any():
        return rows
    earlier = np.full(len(rows), FIRST_OFFER)
    earlier[again] = numbers.numbers(table.where(again).column(column))
    table.refuse(column, again & (earlier < 0), "is negative. Leave it blank for a first offer.")
    was_prepaid = (rows.timing == "prepaid").to_numpy()
    promised = np.where(was_prepaid, 0, rows.amount)
    table.refuse(
        column,
        earlier > promised,
        "is more than the row's own promise. A follow-up gives the whole new promise, which is "
        "never lower. Of double-bounded bids, leave out the lower ones that followed a yes.",
    )
    rows = rows.assign(earlier=earlier)
    gift = rows.get("prepaid", rows.amount * was_prepaid)
    _check_first_offers(
        rows.assign(amount=promised, gift=gift), f"{table.source}, column {column!r}"
    )
    return rows


def _check_first_offers(rows: pd.DataFrame, where: str) -> None:
    """Without the first offers that were let pass, first offers would seem far too good."""
    firsts, seconds = rows[~is_follow_up(rows)], rows[is_follow_up(rows)]
    silent = (firsts.trials - firsts.completes).groupby([firsts.amount, firsts.gift]).sum()
    for (promise, gift), followed in seconds.groupby(["earlier", "gift"]).trials.sum().items():
        if followed > (unanswered := silent.get((promise, gift), 0)):
            raise InputError(
                f"{where}: {followed:,} follow-ups come after a promise of {amount_text(promise)} "
                f"with {amount_text(gift)} prepaid, but only {unanswered:,} such first offers went "
                "unanswered. A case that was followed up needs a row for each offer, and this "
                "column is blank in the first. If a promise followed a gift, give the gift in both "
                f"rows, in a column of its own ({argument('prepaid')})."
            )
