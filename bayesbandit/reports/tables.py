"""The tables behind a report, as files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesbandit._util.consent import Consent, confirm
from bayesbandit._util.errors import InputError
from bayesbandit._util.files import PathLike
from bayesbandit._util.names import listing
from bayesbandit.field.results.results import Results
from bayesbandit.planning.result import Plan
from bayesbandit.tables.write import write_table

if TYPE_CHECKING:
    from bayesbandit.wta.posterior.fit import Fit

_PLAN_TABLES = "offers rates groups chances precision safeguards pilot budgets contacts what_if"
_STUDY_TABLES = (
    "costs contacts rates_by_offer phases rates contrasts follow_up_rates follow_up_contrasts bias "
    "composition offers beliefs amendments corrections"
)


def write_tables(
    source: "Fit | Plan | Results",
    folder: PathLike,
    *,
    amounts: Sequence[float] | None = None,
    at: Mapping[str, Any] | None = None,
    yes: Consent = False,
) -> list[Path]:
    """Write a report's tables as CSV files.

    Parameters
    ----------
    source : Fit, Plan, or the `Campaign.results`
    folder : path
        It is made if need be.
    amounts, at
        For a fit, as in `Fit.curve`.
    yes : bool
        Replace files of the same names.

    Returns
    -------
    list of pathlib.Path
    """
    folder = Path(folder).expanduser()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give a folder for the tables.")
    found = _collect_tables(source, amounts, at)
    if notes := getattr(source, "assumptions", None):
        found["assumptions"] = pd.DataFrame({"assumption": notes})
    tables = {folder / f"{name}.csv": table for name, table in found.items() if len(table)}
    if there := [file.name for file in tables if file.exists()]:
        confirm(yes, f"{folder} already has {listing(there, 4)}.", "Replace them?")
    folder.mkdir(parents=True, exist_ok=True)
    for file, table in tables.items():
        write_table(table, file)
    return list(tables)


def _collect_tables(
    source: Any, amounts: Sequence[float] | None, at: Mapping[str, Any] | None
) -> dict[str, pd.DataFrame]:
    if isinstance(source, Plan):
        tables = {name: getattr(source, name) for name in _PLAN_TABLES.split()}
        if source.replay:
            tables |= {"replay": source.replay.table, "thin_cells": source.replay.thin_cells}
        return {"designs": source.table, **tables}
    if isinstance(source, Results):
        balance = source.representativeness
        plain, weighted = source.response_rates, source.weighted_response_rates
        rates = pd.DataFrame({"unweighted": plain.rates, "weighted": weighted.rates})
        return {name: getattr(source, name) for name in _STUDY_TABLES.split()} | {
            "money": source.status.money,
            "groups": source.status.groups.merge(balance.groups, on="group"),
            "margins": source.status.margins,
            "outcomes": source.outcomes.rename_axis("outcome").reset_index(name="cases"),
            "response_rates": rates.rename_axis("rate").reset_index(),
            "r_indicator": pd.DataFrame([vars(balance)])
            .drop(columns="groups")
            .assign(with_columns=source.r_indicator_with_columns),
        }
    from bayesbandit.reports.fit_report import fit_tables

    return fit_tables(source, amounts, at)
