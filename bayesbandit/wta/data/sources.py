"""Bring each source of past waves, file or ledger, to the column names that all of them share."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.files import stored_kind
from bayesbandit._util.names import fold
from bayesbandit.field.campaign import Campaign
from bayesbandit.tables.parse.values import recoded
from bayesbandit.tables.read import Source, read_table
from bayesbandit.tables.table import ReadOptions, Table, cell_text, header_key
from bayesbandit.wta.data.rows import Roles

_AS_IT_IS = ReadOptions(totals="keep", sentinels="keep")  # a ledger has neither


@dataclass(frozen=True)
class WaveFile:
    """A file of past waves that differs from the others, for `fit_wta`.

    Parameters
    ----------
    source : path, pandas.DataFrame or Campaign
        A table, or a ledger.
    rename : dict
        Its own column names, and the shared names that they stand for.
    values : dict
        Columns that it lacks, each with one value for all its rows.
    recode : dict
        By shared column name, the values to replace.
    success, read : optional
        As for `read_waves`, if they differ for this file.

    Examples
    --------
    >>> older = WaveFile(
    ...     "2023.dta",
    ...     rename={"arm": "dollars"},
    ...     values={"year": 2023},
    ...     recode={"dollars": {"No incentive": 0, "$5 incentive": 5}},
    ... )
    """

    source: Source | Campaign
    _: KW_ONLY
    rename: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)
    recode: Mapping[str, Mapping[Any, Any]] = field(default_factory=dict)
    success: object = None
    read: ReadOptions | None = None

    @property
    def path(self) -> Path | None:
        path = self.source.path if isinstance(self.source, Campaign) else self.source
        return Path(path).expanduser() if isinstance(path, str | os.PathLike) else None

    @property
    def is_ledger(self) -> bool:
        return self.path is not None and stored_kind(self.path) == "ledger"

    def table(self, wanted: Sequence[str], read: ReadOptions | None) -> Table:
        """The table under the shared names. It must not be a ledger."""
        source: Any = self.source
        return self.adapted(read_table(source, [*wanted, *self.rename], self.read or read))

    def adapted(self, table: Table) -> Table:
        """A table with this file's `rename`, `values` and `recode` applied."""
        renamed = {table.header(name): str(shared) for name, shared in self.rename.items()}
        taken = set(map(header_key, renamed.values()))
        kept = [name in renamed or header_key(name) not in taken for name in table.cells]

        def under_shared_names[T](by_column: Mapping[str, T]) -> dict[str, T]:
            return {
                renamed.get(name, name): value
                for name, value in by_column.items()
                if name in renamed or header_key(name) not in taken
            }

        table = replace(
            table,
            cells=table.cells.loc[:, kept].rename(columns=renamed),
            value_labels=under_shared_names(table.value_labels),
            merged=under_shared_names(table.merged),
        )
        for name, value in self.values.items():
            if table.has(name):
                raise InputError(
                    f"{table.source} has a column {name!r}, so it needs no value for it."
                )
            table = _with_column(table, name, value)
        for name, changes in self.recode.items():
            column = table.column(name)
            texts = recoded(column, changes)
            if texts == column.texts():
                log.warning("Recoding changed nothing in column %r of %s.", name, table.source)
            # The other codes keep their labels. New values are text, so that none is taken for one.
            cells = [
                code if new == old else cell_text(new)
                for code, old, new in zip(column.values, column.texts(), texts, strict=True)
            ]
            changed = _with_column(table, column.name, column.spread(cells))
            table = replace(changed, value_labels=table.value_labels)
        return table


type Waves = Source | Campaign | WaveFile | Sequence[Source | Campaign | WaveFile]


def _with_column(table: Table, name: str, values: Any) -> Table:
    labels = {other: known for other, known in table.value_labels.items() if other != name}
    cells = table.cells.copy(deep=False)
    cells[name] = values
    return replace(table, cells=cells, value_labels=labels)


def name_sources(data: Waves) -> dict[str, WaveFile]:
    """The sources, each under the name that its wave takes if it names none."""
    given: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    files = [source if isinstance(source, WaveFile) else WaveFile(source) for source in given]
    if not files:
        raise InputError("Give at least one file of past waves.")
    whole_files = [file for file in files if not (file.read and file.read.sheet)]
    paths = [file.path.resolve() for file in whole_files if file.path]
    if twice := [path for path in paths if paths.count(path) > 1]:
        raise InputError(f"{twice[0]} is given twice, which would count its people twice.")
    names = [
        (file.read and file.read.sheet) or (file.path.stem if file.path else f"table {number}")
        for number, file in enumerate(files, 1)
    ]
    if len(set(map(fold, names))) < len(names):
        names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
    return dict(zip(names, files, strict=True))


def ledger_table(file: WaveFile, roles: Roles, only_ledgers: bool) -> tuple[Table, Roles, str]:
    """A ledger's finished batches as counts, the roles of their columns, and its currency."""
    campaign = Campaign.open(str(file.path))
    study, wave = campaign.study, campaign.export_wave().drop(columns="wave")
    if "promised" in wave:
        prepaid, promised = wave.prepaid, wave.promised
    else:
        prepaid, promised = (
            wave.amount * (study.payment == part) for part in ("prepaid", "promised")
        )
    if not roles.prepaid and ((prepaid > 0) & (promised > 0)).any():
        raise InputError(
            f"The offers in {file.path} had two parts. Name a column for the prepaid one with "
            f"{argument('prepaid')}."
        )
    if only_ledgers and not roles.prepaid:
        roles = replace(roles, timing="the ledger's timing")
    if not (roles.prepaid or roles.timing) and prepaid.any():
        raise InputError(
            f"{file.path} has prepaid offers. Say how the other files' amounts were paid with "
            f"{argument('timing')}."
        )

    columns = {
        "amount": promised if roles.prepaid else prepaid + promised,
        "prepaid": prepaid,
        "timing": np.where(prepaid > 0, "prepaid", "promised"),
        "response": wave.pop("completed"),
        "trials": wave.pop("invited"),
        "batch": wave.pop("batch"),
        "earlier": wave.pop("earlier") if study.follow_up else np.nan,
    }
    table = file.adapted(replace(read_table(wave, [], _AS_IT_IS), source=str(file.path)))
    for role, values in columns.items():
        table = _with_column(table, f"the ledger's {role}", np.asarray(values))
    unused = [role for role in ("prepaid", "timing") if not getattr(roles, role)]
    named: Any = {role: f"the ledger's {role}" for role in columns if role not in unused}
    return table, replace(roles, **named, failures=None, cluster=None, success=None), study.currency
