"""Start a ledger from a design and a frame."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bayesbandit.beliefs.matching import prior_for
from bayesbandit.checks import settled_seed
from bayesbandit.display import log
from bayesbandit.errors import InputError
from bayesbandit.field import ledger
from bayesbandit.field.amending import add_design
from bayesbandit.field.frame import add_cases, read_cases
from bayesbandit.field.schema import Entry
from bayesbandit.names import listing, names_of
from bayesbandit.study.study import Study
from bayesbandit.tables.read import Source
from bayesbandit.tables.table import ReadOptions
from bayesbandit.version import __version__


def create(
    path: Path,
    design: Study,
    frame: Source,
    case_id: str,
    groups: Sequence[str],
    read: ReadOptions | None,
) -> None:
    """Everything is read and checked before the file is made."""
    prior, columns = prior_for(design), names_of(groups) or ["group"]
    cases = read_cases(frame, list(design.groups), case_id, columns, read)
    counts = cases.groups.value_counts()
    if absent := [name for name in design.groups if name not in counts]:
        raise InputError(f"The frame has no case in group {listing(map(repr, absent))}.")
    for name, group in design.groups.items():
        if group.cases not in (None, counts[name]):
            log.warning(
                "The frame has %d cases in group %r, not the study file's %d.",
                counts[name],
                name,
                group.cases,
            )
    design = replace(
        design,
        groups={name: replace(g, cases=int(counts[name])) for name, g in design.groups.items()},
        seed=settled_seed(design.seed),
    )
    with ledger.created(path) as database:
        entry = Entry.new(database, "creation", f"Created with {len(cases.groups):,} cases.")
        entry.add_row(
            "study",
            prior=prior.to_json(),
            group_columns=json.dumps(columns),
            created_by=__version__,
        )
        names = list(design.groups)
        levels = [json.dumps(cases.levels[name]) for name in names]
        entry.add_rows("groups", group_id=range(len(names)), name=names, levels=levels)
        add_design(entry, design, 0, "Created.")
        add_cases(entry, cases, np.arange(len(cases.groups)), names)
