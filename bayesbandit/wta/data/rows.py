"""Read one table of past waves into counts, and refuse layouts that would bend the curve."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats, Ints, Mask
from bayesbandit._util.display import amount_text, log
from bayesbandit._util.errors import InputError, argument, worded
from bayesbandit._util.names import fold, listing, suggestion
from bayesbandit.study.study import MAX_GROUPS
from bayesbandit.tables.parse import codes, numbers, values
from bayesbandit.tables.parse.totals import without_sums, without_totals
from bayesbandit.tables.table import Column, Table, header_key
from bayesbandit.wta.data.cells import FIRST_OFFER, covariate, factor, is_follow_up

MAX_WAVES = 500
MAX_LEVELS = 100
MAX_CLUSTERS = 10_000

TIMINGS = dict.fromkeys(["prepaid", "pre-paid", "unconditional"], "prepaid")
TIMINGS |= dict.fromkeys(["promised", "postpaid", "post-paid", "conditional"], "promised")
_USUAL_NAMES = {
    "batch": "Adjusting for drift between the batches",
    "earlier": "Taking as follow-ups the rows with a promise",
}

# For finding a column that names waves, but was not given as `wave`.
_WAVE_WORDS = re.compile(
    r"wave|year|yr|round|survey|study|experiment|cohort|phase|month|quarter|"
    r"welle|jahr|vague|année|annee|ola|año|ronda"
)
_PERSONAL_WORDS = re.compile(r"birth|born|yob|dob|geburt|naissance|nacimiento|age|years")
_BY_CHANCE = 1e-3  # a p-value
_SLIGHT = 0.1  # Cramér's V: in a large file, smaller differences are certain but harmless
_AMOUNT_BANDS = 6


@dataclass(frozen=True)
class Roles:
    """The column that has each role, as `read_waves` was told."""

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


def usable_rows(table: Table, roles: Roles, drop_incomplete: bool) -> Table:
    """The table without its rows of totals and, if asked, without rows with blanks."""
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


def read_rows(table: Table, roles: Roles) -> pd.DataFrame:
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
    return _with_earlier(rows, table, roles.earlier)


def currency_in(table: Table, roles: Roles) -> str | None:
    names = list(filter(None, [roles.amount, roles.prepaid]))
    found = {numbers.find_currency(table.column(name)) for name in names} - {None}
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
        has_labels = unreadable.any() and column.value_labels
        if not has_labels and unreadable[column.codes].mean() <= 0.5:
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


def _with_earlier(rows: pd.DataFrame, table: Table, column: str | None) -> pd.DataFrame:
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
    where = f"{table.source}, column {column!r}"
    _check_first_offers(rows.assign(amount=promised, gift=gift), where)
    return rows


def _check_first_offers(rows: pd.DataFrame, where: str) -> None:
    """Refuse follow-ups whose unanswered first offers are missing.

    Without those rows, first offers would seem far too good.
    """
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


def check_no_unnamed_wave(table: Table, roles: Roles, rows: pd.DataFrame) -> None:
    """Refuse a table that seems to hold several waves, with different amounts, but names none.

    The difference between those waves would pass for an effect of money.
    """
    used = set(map(header_key, roles.columns))
    names = table.cells.columns.drop_duplicates(keep=False)
    unused = [name for name in names if header_key(name) not in used]
    for column in filter(_looks_like_waves, map(table.glance, unused)):
        if _amounts_differ(column, rows):
            raise InputError(
                f"{table.source}, column {column.name!r} looks like it names waves "
                f"({listing(sorted(column.texts(), key=values.natural_order), 4)}), and they had "
                "different amounts. The difference between them would be taken for an effect of "
                f"money. Name it with {argument('wave', column.name)} or, if this is really one "
                f"survey, say so with {argument('one_wave', True)}."
            )


def _looks_like_waves(column: Column) -> bool:
    if not 1 < len(column.values) <= MAX_WAVES:
        return False
    words = re.findall(r"[^\W\d_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name)))
    if any(map(_PERSONAL_WORDS.fullmatch, words)):
        return False
    all_years = all(re.fullmatch(r"(19|20)\d\d|", text) for text in column.texts())
    return all_years or any(map(_WAVE_WORDS.fullmatch, words))


def _amounts_differ(column: Column, rows: pd.DataFrame) -> bool:
    """Whether the amounts depend on the column, clearly (chi-square) and more than slightly."""
    from scipy.special import chdtrc

    total = rows.amount + rows.get("prepaid", 0)
    rank = total.rank(method="dense").to_numpy() - 1
    band = (rank * min(1, _AMOUNT_BANDS / (rank.max() + 1))).astype(int)
    people = rows.trials.groupby([column.codes, band]).sum().unstack(fill_value=0)
    seen = people.loc[people.any(axis=1), people.any(axis=0)].to_numpy()
    if min(seen.shape) < 2:
        return False
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
    chi_square = ((seen - expected) ** 2 / expected).sum()
    association = np.sqrt(chi_square / seen.sum() / (min(seen.shape) - 1))
    freedom = (seen.shape[0] - 1) * (seen.shape[1] - 1)
    return bool(chdtrc(freedom, chi_square) < _BY_CHANCE and association > _SLIGHT)
