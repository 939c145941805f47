"""Read past waves, and reduce them to binomial cells."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, argument, worded
from bayesbandit._util.names import as_names, fold, listing
from bayesbandit.study.groups import label, labelled
from bayesbandit.study.study import MAX_GROUPS
from bayesbandit.tables.table import ReadOptions, Table
from bayesbandit.wta.data.cells import Cells, covariate, factor
from bayesbandit.wta.data.combining import (
    check_counted_once,
    stacked,
    sum_into_cells,
    summed,
    with_one_curve_if_enough,
)
from bayesbandit.wta.data.prices import PriceIndex, in_one_years_money
from bayesbandit.wta.data.rows import (
    MAX_WAVES,
    TIMINGS,
    Roles,
    check_no_unnamed_wave,
    currency_in,
    read_rows,
    usable_rows,
)
from bayesbandit.wta.data.sources import WaveFile, Waves, ledger_table, name_sources


def read_waves(
    data: Waves,
    *,
    amount: str,
    response: str,
    trials: str | None = None,
    failures: str | None = None,
    groups: Sequence[str] = (),
    wave: str | None = None,
    timing: str | None = None,
    prepaid: str | None = None,
    earlier: str | None = None,
    covariates: Sequence[str] = (),
    batch: str | None = None,
    cluster: str | None = None,
    price_index: PriceIndex | None = None,
    prices_of: object = None,
    one_wave: bool = False,
    success: object = None,
    currency: str | None = None,
    drop_incomplete: bool = False,
    read: ReadOptions | None = None,
) -> Cells:
    """Read past waves and reduce them to counts, without fitting anything.

    Parameters
    ----------
    data : path, pandas.DataFrame, Campaign or WaveFile, or a list of them
        Each has a row per invited person, or counts, or is a ledger. Among several, one without
        the column of `trials` or `failures` has a row per person, and one without that of `wave`
        is a wave of its own. A `WaveFile` can have its own column names.
    amount : str
        The column of amounts offered; 0 for no payment.
    response : str
        Whether each person completed, or with `trials`, how many did.
    trials, failures : str, optional
        The column that counts invitations, or the one that counts those who did not complete.
    groups : list of str
        Columns known for everyone invited. Their labels are joined by ``" / "``.
    wave : str, optional
        The column that names the survey each row comes from.
    timing : str, optional
        A column of "prepaid" or "promised"; it may be blank where the amount is 0. Or one of
        those words, for all rows.
    prepaid : str, optional
        Instead of `timing`, where an offer could have both parts: the column of what was sent
        with the invitation. `amount` is then the promised part.
    earlier : str, optional
        Where silent cases got a second offer, which has a row of its own: the column of the
        promise that they had let pass, blank for a first offer. A column named "earlier" is
        used unless it has another role.
    covariates : list of str
        Other things that move response. Numbers enter linearly, text as categories.
    batch : str, optional
        The release within a wave, so that drift is not taken for an effect of money. A column
        named "batch" is used unless it has another role.
    cluster : str, optional
        The village, household or interviewer, whose people may answer alike.
    price_index : dict, path or pandas.DataFrame, optional
        Each wave's price level: ``{2023: 100, 2027: 112}``, or a table of `wave` and `index`.
    prices_of : optional
        The entry of that index whose money all amounts are put into; by default the last.
    one_wave : bool
        Vouch that a file is one survey, though an unused column looks like it names waves.
    success : optional
        The value of `response` that means a complete, or a list, where it is not 1, yes or true.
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
    shared = Roles(
        amount=amount,
        response=response,
        trials=trials,
        failures=failures,
        groups=as_names(groups),
        wave=wave,
        timing=timing,
        prepaid=prepaid,
        earlier=earlier,
        covariates=as_names(covariates),
        batch=batch,
        cluster=cluster,
        success=success,
    )
    files, parts, currencies, found = name_sources(data), {}, set(), set[str | None]()
    ledgers = [name for name, file in files.items() if file.is_ledger]
    only_ledgers = len(ledgers) == len(files)
    for name, file in files.items():
        table, roles, file_currency = _opened(file, shared, len(files) > 1, only_ledgers, read)
        table = usable_rows(table, roles, drop_incomplete)
        rows = read_rows(table, roles)
        if not (roles.wave or one_wave or file.is_ledger):
            check_no_unnamed_wave(table, roles, rows)
        if not roles.wave and (wave or (len(files) > 1 and not one_wave)):
            log.info("Taking %s as the wave %r.", table.source, name)
            rows["wave"] = name
        parts[name] = summed(rows[rows.trials > 0])
        currencies |= {file_currency or (None if currency else currency_in(table, roles))}
        found |= set(roles.columns) | ({batch, earlier} if file.is_ledger else set())
    named = [] if only_ledgers else filter(None, [wave, batch, earlier])
    if absent := [name for name in named if name not in found]:
        raise InputError(f"None of the files has a column {absent[0]!r}.")

    check_counted_once(parts, ledgers)
    rows = stacked(parts)
    if prepaid and rows.prepaid.any() and not rows.amount.any():
        amount = prepaid
    rows, base = with_one_curve_if_enough(rows), None
    if price_index is not None:
        rows, base = in_one_years_money(rows, price_index, prices_of, read)
    elif prices_of is not None:
        raise InputError(f"{argument('prices_of')} needs a {argument('price_index')}.")
    return _cells(rows, shared, amount, _one_currency({currency, *currencies}), base)


def _opened(
    file: WaveFile, shared: Roles, among_others: bool, only_ledgers: bool, read: ReadOptions | None
) -> tuple[Table, Roles, str | None]:
    """A file's table, the roles of its columns and, for a ledger, its currency."""
    if file.is_ledger:
        table, roles, currency = ledger_table(file, shared, only_ledgers)
    else:
        table, roles, currency = file.table(shared.columns, read), shared, None
    if among_others or file.is_ledger:
        optional = ("wave", "trials", "failures", "batch", "earlier")
        lacking = [role for role in optional if not table.has(getattr(roles, role) or "")]
        roles = replace(roles, **dict.fromkeys(lacking))  # type: ignore[arg-type]
        roles = replace(roles, success=None) if roles.trials or roles.failures else roles
        _check_columns(table, roles)
    roles = roles if file.success is None else replace(roles, success=file.success)
    return table, roles.with_usual_names(table), currency


def _check_columns(table: Table, roles: Roles) -> None:
    for name in roles.columns:
        if not table.has(name) and not (name == roles.timing and fold(name) in TIMINGS):
            rename, give = (
                worded(f"WaveFile(..., {keyword}=...)", flag)
                for keyword, flag in [("rename", "--rename"), ("values", "--set")]
            )
            headers = [header for header in table.cells if not header.startswith("the ledger")]
            raise InputError(
                f"{table.source} has no column {name!r}. If it goes by another name, use {rename}; "
                f"to give it one value throughout, use {give}. The columns are "
                f"{listing(map(repr, headers))}."
            )


def _one_currency(given: set[str | None]) -> str | None:
    found = sorted({name.strip().upper() for name in given if name})
    if len(found) > 1:
        raise InputError(f"The past waves are in different currencies: {listing(found)}.")
    return next(iter(found), None)


def _cells(
    rows: pd.DataFrame, roles: Roles, amount: str, currency: str | None, prices_of: str | None
) -> Cells:
    groups, covariates, counts = list(roles.groups), list(roles.covariates), sum_into_cells(rows)
    cell_groups = list(map(tuple, counts[[factor(name) for name in groups]].to_numpy()))
    labelled(cell_groups)
    counts.insert(2, "group", list(map(label, cell_groups)))
    _check_groups(counts, groups)
    if (waves := counts.wave.nunique()) > MAX_WAVES:
        raise InputError(f"The files hold {waves:,} waves; the limit is {MAX_WAVES}.")
    ranges = {
        key: (float(column.min()), float(column.max()))
        for key, column in rows.select_dtypes(float).items()
    }
    return Cells(
        counts,
        groups,
        covariates,
        amount,
        ranges["amount"],
        currency,
        tested_prepaid=ranges.get("prepaid", (0.0, 0.0)),
        ranges={name: ranges[covariate(name)] for name in covariates if covariate(name) in ranges},
        cluster_name=roles.cluster if "cluster" in counts else None,
        prices_of=prices_of,
    )


def _check_groups(counts: pd.DataFrame, groups: list[str]) -> None:
    people = counts.groupby("group").trials.sum()
    if len(people) > MAX_GROUPS or (len(people) > 20 and people.mean() < 2):
        raise InputError(
            f"Grouping by {listing(map(repr, groups))} makes {len(people):,} groups of "
            f"{people.mean():.1f} people on average. That looks like ids or measurements, not "
            f"groups (the limit is {MAX_GROUPS}). Use fewer or coarser columns."
        )
