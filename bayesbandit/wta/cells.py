"""Reduce past waves to binomial cells, refusing data that cannot show what money does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit.display import log
from bayesbandit.errors import InputError, fold, listing, names_of, suggestion
from bayesbandit.tables import numbers, values
from bayesbandit.tables.read import Source, read_table, without_totals
from bayesbandit.tables.table import ReadOptions, Table, header_key

MAX_GROUPS = 500
MAX_WAVES = 500
MAX_LEVELS = 100
MAX_CELLS = 50_000
# Continuous columns are banded: as finely as this, and more coarsely while cells are many.
BANDS = [(64, 16), (32, 8), (16, 5), (12, 3)]
COMFORTABLE_CELLS = 3_000

TIMINGS = {
    "prepaid": "prepaid",
    "pre-paid": "prepaid",
    "unconditional": "prepaid",
    "promised": "promised",
    "postpaid": "promised",
    "post-paid": "promised",
    "conditional": "promised",
}


@dataclass(frozen=True)
class Cells:
    """Past waves as counts.

    Attributes
    ----------
    table : pandas.DataFrame
        A row per cell: wave, batch, group, timing, a column per group column and covariate
        (named by `factor` and `covariate`), amount, trials and completes.
    factors, covariates : list of str
        The user's group columns and covariates.
    amount_name : str
        The user's name for the amount.
    tested : tuple of float
        The smallest and largest amount, before any banding.
    """

    table: pd.DataFrame
    factors: list[str]
    covariates: list[str]
    amount_name: str
    tested: tuple[float, float]
    currency: str | None

    def levels(self, column: str) -> list[str]:
        return sorted(set(self.table[column]) - {""}, key=values.natural_order)

    def is_numeric(self, column: str) -> bool:
        return bool(pd.api.types.is_float_dtype(self.table[column]))

    def menu(self, most: int = 8) -> list[float]:
        """The tested amounts or, if there are many, the most used one in each stretch of them."""
        people = self.table.groupby("amount").trials.sum()
        if len(people) <= most:
            return [float(amount) for amount in people.index]
        stretch = np.arange(len(people) - 2) * (most - 2) // (len(people) - 2)
        inner = people.iloc[1:-1].groupby(stretch).idxmax()
        return [self.tested[0], *map(float, inner), self.tested[1]]

    def as_understood(self) -> pd.DataFrame:
        """The counts under plain headers, without the columns that say nothing."""
        keys = [key for key in ("wave", "batch", "timing") if set(self.levels(key)) - {"all"}]
        extra = [covariate(name) for name in self.covariates]
        shown = self.table[[*keys, "group", *extra, "amount", "trials", "completes"]]
        names = {covariate(name): name for name in self.covariates if name not in self.table}
        return shown.rename(columns=names).assign(rate=shown.completes / shown.trials)


def factor(name: str) -> str:
    return f"group: {name}"


def covariate(name: str) -> str:
    return f"covariate: {name}"


def read_waves(
    data: Source,
    *,
    amount: str,
    response: str,
    trials: str | None = None,
    groups: Sequence[str] = (),
    wave: str | None = None,
    timing: str | None = None,
    covariates: Sequence[str] = (),
    batch: str | None = None,
    success: object = None,
    currency: str | None = None,
    drop_incomplete: bool = False,
    read: ReadOptions | None = None,
) -> Cells:
    """Read past waves and reduce them to counts, without fitting anything.

    Parameters
    ----------
    data : path or pandas.DataFrame
        A row per invited person, or counts if `trials` is given.
    amount : str
        The column of amounts offered; 0 for no payment.
    response : str
        Whether each person completed, or with `trials`, how many did.
    trials : str, optional
        The column that counts invitations.
    groups : list of str
        Columns known for everyone invited. Their labels are joined by ``" / "``.
    wave : str, optional
        The column that names the survey each row comes from.
    timing : str, optional
        A column of "prepaid" or "promised"; it may be blank where the amount is 0.
    covariates : list of str
        Other things that move response. Numbers enter linearly, text as categories.
    batch : str, optional
        The release within a wave, so that drift is not taken for an effect of money. A column
        named "batch" is used unless it has another role.
    success : optional
        The value of `response` that means a complete, where that is not 1, yes or true.
    currency : str, optional
        Recorded in priors, so that a study in another currency refuses them.
    drop_incomplete : bool
        Leave out rows with a blank in a used column, instead of refusing them.
    read : ReadOptions, optional
        Settles what the file leaves ambiguous.

    Returns
    -------
    Cells
        ``as_understood()`` gives the counts as a DataFrame.
    """
    groups, covariates = names_of(groups), names_of(covariates)
    named = [n for n in (amount, response, trials, wave, timing, batch) if n] + groups + covariates
    keys = [header_key(name) for name in named]
    if twice := [name for name in named if keys.count(header_key(name)) > 1]:
        raise InputError(f"Column {twice[0]!r} is given two roles; each column can have one.")
    table = read_table(data, named, read)
    if batch is None and table.has("batch") and "batch" not in keys:
        batch = "batch"
        log.info("Adjusting for drift between the batches in column 'batch'.")
    labelled = [name for name in (wave, batch, *groups, *covariates) if name]
    table = without_totals(table, [amount, *labelled])
    needed = [name for name in labelled if name != batch]  # older waves have no batches
    table = _complete_rows(table, [amount, response, trials], needed, drop_incomplete)
    if not len(table):
        raise InputError(f"{table.source} has no rows of data.")

    offered = numbers.numbers(table.column(amount))
    table.refuse(amount, offered < 0, "is negative. An amount is 0 (no payment) or more.")
    currency = currency or numbers.currency_of(table.column(amount))
    columns = {
        "wave": _labels(table, wave, MAX_WAVES, "waves", "all"),
        "batch": _labels(table, batch, MAX_WAVES, "batches", ""),
        "timing": _timing(table, timing, offered),
        **{factor(name): _labels(table, name, MAX_GROUPS, "groups", "") for name in groups},
        **{covariate(name): _covariate(table, name) for name in covariates},
        "amount": offered,
    }
    invited, completed = _counts(table, response, trials, success)
    rows = pd.DataFrame({**columns, "trials": invited, "completes": completed})[invited > 0]
    if rows.empty:
        raise InputError(f"{table.source}, column {trials!r}: nobody was invited.")
    counts = _reduce(rows, list(columns))
    parts = counts[[factor(name) for name in groups]].to_numpy()
    counts.insert(2, "group", [values.JOIN.join(row) or "all" for row in parts])
    _check_groups(counts, groups)
    tested = (float(rows.amount.min()), float(rows.amount.max()))
    return Cells(counts, groups, covariates, amount, tested, currency and currency.strip().upper())


def check_informative(cells: Cells, allow_weak: bool) -> None:
    """Refuse data that cannot show what money does."""
    table, column = cells.table, repr(cells.amount_name)
    if (table.completes == table.trials).all():
        raise InputError(
            "Everyone in the data responded. The file must also hold the people who were "
            "invited and did not, as rows or as a count of invitations (--trials)."
        )
    if not table.completes.any():
        raise InputError("Nobody in the data responded. Check --response and --success.")
    if table.amount.nunique() == 1:
        problem = f"Column {column} holds one amount only ({table.amount.iloc[0]:g})"
    elif (table.groupby("wave").amount.nunique() == 1).all():
        problem = f"Each wave has a single amount in column {column}, confounding the two"
    elif (table.groupby(["wave", "batch", "group"]).amount.nunique() == 1).all():
        problem = f"Column {column} never varies within a group and batch of a wave"
    else:
        return
    if not allow_weak:
        raise InputError(
            f"{problem}, so the data cannot show what money does. To fit the baseline anyway, "
            "with the effect of money resting on the prior, use --allow-weak (allow_weak=True)."
        )
    log.warning("%s: the effect of money rests on the prior.", problem)


def _complete_rows(
    table: Table, numeric: list[str | None], labelled: list[str], drop: bool
) -> Table:
    blanks = {name: values.missing(table.column(name)) for name in numeric if name}
    blanks |= {name: table.column(name).blank() for name in labelled}
    if not drop:
        for name, blank in blanks.items():
            table.refuse(
                name,
                blank,
                "has no value. Fill it in, or leave such rows out with --drop-incomplete.",
            )
        return table
    incomplete = np.any(list(blanks.values()), axis=0)
    log.warning("Left out %s of %s rows for blanks.", f"{incomplete.sum():,}", f"{len(table):,}")
    return table.where(~incomplete)


def _labels(table: Table, name: str | None, most: int, kind: str, default: str) -> pd.Categorical:
    if name is None:
        return pd.Categorical.from_codes(np.zeros(len(table), dtype=int), [default])
    column = table.column(name)
    distinct = len(column.values)
    if distinct > most:
        raise InputError(
            f"{table.source}, column {name!r} has {distinct:,} different values in "
            f"{len(table):,} rows, such as {listing(column.texts()[:3])}. That looks like ids or "
            f"measurements, not {kind} (the limit is {most}). Band it, or leave it out."
        )
    found = values.labels(column)
    return pd.Categorical(found, sorted(pd.unique(found), key=values.natural_order))


def _timing(table: Table, name: str | None, offered: NDArray[np.float64]) -> pd.Categorical:
    if name is None:
        return _labels(table, None, 1, "", "")
    column = table.column(name)
    found = column.spread([TIMINGS.get(fold(text), "") for text in column.texts()])
    unknown = (found == "") & (offered > 0)
    if unknown.any():
        hint = suggestion(column.texts()[column.codes[unknown.argmax()]], ["prepaid", "promised"])
        table.fail(name, unknown, f"is not a timing, and the amount is above zero. {hint}")
    return pd.Categorical(np.where(offered > 0, found, ""))


def _covariate(table: Table, name: str) -> Any:
    column = table.column(name)
    # Mostly numbers means a numeric column with typing errors, which should be named.
    if numbers.numeric_share(column) > 0.8 and not column.value_labels:
        return numbers.numbers(column)
    return _labels(table, name, MAX_LEVELS, "categories", "")


def _counts(
    table: Table, response: str, trials: str | None, success: object
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    if trials is None:
        completed = values.yes_no(table.column(response), success)
        return np.ones(len(table), dtype=np.int64), completed.astype(np.int64)
    if success is not None:
        raise InputError("--success is for a row per person; with --trials, responses are counts.")
    invited, completes = (numbers.numbers(table.column(n), whole=True) for n in (trials, response))
    table.refuse(response, completes > invited, f"is more responses than trials in {trials!r}.")
    return invited.astype(np.int64), completes.astype(np.int64)


def _banded(column: pd.Series, weights: pd.Series, bands: int) -> pd.Series:
    """Replace values by the means of equally full bands, if there are more values than bands."""
    people = weights.groupby(column).sum()
    if len(people) <= bands:
        return column
    band = ((people.cumsum() - people / 2) / people.sum() * bands).astype(int)
    total = (people * people.index).groupby(band).transform("sum")
    return column.map(total / people.groupby(band).transform("sum"))


def _reduce(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    rows = rows.groupby(keys, observed=True, as_index=False).sum()
    continuous = [key for key in keys[:-1] if pd.api.types.is_float_dtype(rows[key])]
    paid = rows.amount > 0  # no payment is never banded with a small one
    for amount_bands, covariate_bands in BANDS:
        banded = rows.assign(
            **{k: _banded(rows[k], rows.trials, covariate_bands) for k in continuous}
        )
        banded.loc[paid, "amount"] = _banded(rows.amount[paid], rows.trials[paid], amount_bands)
        counts = banded.groupby(keys, observed=True, as_index=False).sum()
        if len(counts) <= COMFORTABLE_CELLS:
            break
    if len(counts) > MAX_CELLS:
        raise InputError(
            f"The data make {len(counts):,} distinct cells; the limit is {MAX_CELLS:,}. "
            "Use fewer group columns or covariates."
        )
    for key in [*continuous, "amount"]:
        if (bands := counts[key].nunique()) < rows[key].nunique():
            log.info("Banded the %s values of %s into %s.", rows[key].nunique(), key, bands)
    return counts.astype(dict.fromkeys(counts.select_dtypes("category"), str))


def _check_groups(counts: pd.DataFrame, groups: list[str]) -> None:
    people = counts.groupby("group").trials.sum()
    if len(people) > MAX_GROUPS or (len(people) > 20 and people.mean() < 2):
        raise InputError(
            f"Grouping by {listing(map(repr, groups))} makes {len(people):,} groups of "
            f"{people.mean():.1f} people on average. That looks like ids or measurements, not "
            f"groups (the limit is {MAX_GROUPS}). Use fewer or coarser columns."
        )
