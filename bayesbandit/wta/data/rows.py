"""Read one table of past waves into rows of counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats, Ints, Mask
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, argument, worded
from bayesbandit._util.names import fold, listing, suggestion
from bayesbandit.tables.parse import codes, numbers, values
from bayesbandit.tables.parse.totals import without_sums, without_totals
from bayesbandit.tables.table import Table, header_key
from bayesbandit.wta.data.cells import covariate, factor
from bayesbandit.wta.data.follow_up_rows import with_earlier

MAX_GROUPS = 500
MAX_WAVES = 500
MAX_LEVELS = 100
MAX_CLUSTERS = 10_000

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
class Roles:
    """The column that plays each part, as `read_waves` was told."""

    amount: str
    response: str
    trials: str | None
    failures: str | None
    groups: Sequence[str]
    wave: str | None
    timing: str | None  # or the timing itself
    prepaid: str | None
    earlier: str | None
    covariates: Sequence[str]
    batch: str | None
    cluster: str | None
    success: object

    def __post_init__(self) -> None:
        if self.timing and self.prepaid:
            raise InputError(
                f"Give {argument('timing')} for one column of amounts, or {argument('prepaid')} "
                "for a column of each part, but not both."
            )
        keys = list(map(header_key, self.columns))
        if twice := [name for name in self.columns if keys.count(header_key(name)) > 1]:
            raise InputError(f"Column {twice[0]!r} is given two roles; each column can have one.")

    @property
    def columns(self) -> list[str]:
        offers = [self.amount, self.prepaid, self.earlier, self.timing]
        others = [self.response, self.trials, self.failures, self.wave, self.batch, self.cluster]
        return [*filter(None, offers + others), *self.groups, *self.covariates]

    def with_usual_names(self, table: Table) -> "Roles":
        """Columns called "batch" and "earlier" are used as such, unless they have another role."""
        found, taken = {}, set(map(header_key, self.columns))
        for role, note in _USUAL_NAMES.items():
            if getattr(self, role) is None and table.has(role) and role not in taken:
                found[role] = role
                log.info("%s in column %r of %s.", note, role, table.source)
        return replace(self, **found)


_USUAL_NAMES = {
    "batch": "Adjusting for drift between the batches",
    "earlier": "Taking as follow-ups the rows with a promise",
}


def usable_rows(table: Table, roles: Roles, drop_incomplete: bool) -> Table:
    """Without rows of totals and, if asked, rows with blanks."""
    labels = [*filter(None, [roles.wave, roles.cluster]), *roles.groups, *roles.covariates]
    keys = [roles.amount, *labels, *filter(None, [roles.batch, roles.prepaid])]
    if counted := roles.trials or roles.failures:
        table = without_sums(table, keys, [counted, roles.response])
    else:
        table = without_totals(table, keys)
    table = _complete_rows(table, _blanks(table, roles, labels), drop_incomplete)
    if not len(table):
        raise InputError(f"{table.source} has no rows of data.")
    return table


def rows_of(table: Table, roles: Roles) -> pd.DataFrame:
    """A row for each of the table's, with the columns of `Cells` except the group's label."""
    offered = _amounts(table, roles.amount)
    columns = {
        "wave": _labels(table, roles.wave, MAX_WAVES, "waves", "all"),
        "batch": _labels(table, roles.batch, MAX_WAVES, "batches", ""),
        "timing": _timing(table, roles.timing, offered),
        **{factor(name): _labels(table, name, MAX_GROUPS, "groups", "") for name in roles.groups},
        **{covariate(name): _covariate(table, name) for name in roles.covariates},
        **({"prepaid": _amounts(table, roles.prepaid)} if roles.prepaid else {}),
        "amount": offered,
    }
    if roles.cluster:
        columns["cluster"] = _labels(table, roles.cluster, MAX_CLUSTERS, "clusters", "")
    invited, completed = _counts(table, roles)
    if not invited.any():
        raise InputError(f"{table.source}: nobody was invited.")
    rows = pd.DataFrame({**columns, "trials": invited, "completes": completed})
    return with_earlier(rows, table, roles.earlier)


def currency_in(table: Table, roles: Roles) -> str | None:
    names = list(filter(None, [roles.amount, roles.prepaid]))
    found = {numbers.currency_of(table.column(name)) for name in names} - {None}
    if len(found) > 1:
        raise InputError(f"{table.source}: the columns {listing(names)} differ in currency.")
    return next(iter(found), None)


def _blanks(table: Table, roles: Roles, labels: list[str]) -> dict[str, Mask]:
    """By column, the rows without a value. Batches may be blank, as older waves have none."""
    counts = filter(None, [roles.response, roles.trials, roles.failures])
    measured = [name for name in roles.covariates if codes.holds_quantities(table.column(name))]
    quantities = [*filter(None, [roles.amount, roles.prepaid]), *measured]
    blanks = {name: codes.missing(table.column(name)) for name in quantities}
    blanks |= {name: values.missing(table.column(name)) for name in counts}
    blanks |= {name: table.column(name).blank() for name in labels if name not in measured}
    for name in [roles.amount, *(name for name in labels if name not in measured)]:
        _check_not_merged(table, name)
    return blanks


def _check_not_merged(table: Table, name: str) -> None:
    """Saved as text, a merged cell leaves blanks under its label. They must not be dropped."""
    column = table.column(name)
    blank = column.blank()
    labels = column.codes[~blank]
    head_blanks = np.append(blank[1:], False)[~blank].sum()
    if head_blanks >= max(2, len(labels) / 2) and not blank[0] and np.diff(labels).all():
        table.fail(name, blank, "seems to belong to a merged cell. Repeat the label on every row.")


def _complete_rows(table: Table, blanks: dict[str, Mask], drop: bool) -> Table:
    if not drop:
        for name, blank in blanks.items():
            table.refuse(
                name,
                blank,
                "has no value. Fill it in, or leave such rows out with "
                f"{argument('drop_incomplete', True)}.",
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


def _amounts(table: Table, name: str) -> Floats:
    column = table.column(name)
    unreadable = ~numbers.readable(column)
    try:
        found = numbers.numbers(column)
    except InputError as error:
        if (
            not (unreadable.any() and column.value_labels)
            and unreadable[column.codes].mean() <= 0.5
        ):
            raise
        label = column.texts()[unreadable.argmax()]
        how = worded(
            f"WaveFile(..., recode={{{name!r}: {{{label!r}: AMOUNT}}}})",
            f'--recode "{name}:{label}=AMOUNT"',
        )
        raise InputError(f"{error} To give each label an amount, use {how}.") from None
    table.refuse(name, found < 0, "is negative. An amount is 0 (no payment) or more.")
    return found


def _timing(table: Table, name: str | None, offered: Floats) -> pd.Categorical:
    if name is None:
        return _labels(table, None, 1, "", "")
    if fold(name) in TIMINGS and not table.has(name):
        return pd.Categorical(np.where(offered > 0, TIMINGS[fold(name)], ""))
    column = table.column(name)
    found = column.spread([TIMINGS.get(fold(text), "") for text in column.texts()])
    unknown = (found == "") & (offered > 0)
    if unknown.any():
        hint = suggestion(column.texts()[column.codes[unknown.argmax()]], ["prepaid", "promised"])
        table.fail(name, unknown, f"is not a timing, and the amount is above zero. {hint}")
    return pd.Categorical(np.where(offered > 0, found, ""))


def _covariate(table: Table, name: str) -> Any:
    column = table.column(name)
    if codes.holds_quantities(column):
        return numbers.numbers(codes.unlabelled(column))
    return _labels(table, name, MAX_LEVELS, "categories", "")


def _counts(table: Table, roles: Roles) -> tuple[Ints, Ints]:
    response, counted = roles.response, roles.trials or roles.failures
    if counted is None:
        completed = values.yes_no(table.column(response), roles.success)
        return np.ones(len(table), dtype=np.int64), completed.astype(np.int64)
    if roles.success is not None:
        raise InputError(
            f"{argument('success')} is for a row per person; with a column of trials or failures, "
            "responses are counts."
        )
    invited, completes = (numbers.numbers(table.column(n), whole=True) for n in (counted, response))
    if roles.trials is None:
        invited = invited + completes
    elif roles.failures:
        failures = numbers.numbers(table.column(roles.failures), whole=True)
        table.refuse(
            roles.failures, completes + failures != invited, "does not make up the trials."
        )
    table.refuse(response, completes > invited, f"is more responses than trials in {counted!r}.")
    return invited.astype(np.int64), completes.astype(np.int64)
