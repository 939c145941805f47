"""Start a ledger from a design and, unless people arrive by themselves, a frame."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bayesbandit._util.checks import settled_seed
from bayesbandit._util.errors import InputError
from bayesbandit._util.names import as_names
from bayesbandit.field.commands.amending import add_design
from bayesbandit.field.commands.cases import add_cases, cases_in
from bayesbandit.field.ledger import connection
from bayesbandit.field.ledger.schema import Entry
from bayesbandit.frames.arrivals import expected_frame
from bayesbandit.frames.columns import read_frame
from bayesbandit.frames.grouping import columns_named, group_columns, laid_out
from bayesbandit.priors.matching import load_prior, prior_for
from bayesbandit.priors.prior import Prior
from bayesbandit.study.frame_summary import Frame
from bayesbandit.study.study import Study
from bayesbandit.tables.read import Source
from bayesbandit.tables.table import ReadOptions
from bayesbandit.version import __version__


def create(
    path: Path,
    design: Study,
    source: Source | None,
    case_id: str,
    groups: Sequence[str],
    read: ReadOptions | None,
) -> None:
    """Make a ledger. Everything is read and checked before the file is made."""
    if design.arrivals:
        if source is not None or len(groups):
            raise InputError(
                "A study with [arrivals] takes its groups from its file, and no frame."
            )
        design, frame = expected_frame(replace(design, seed=settled_seed(design.seed)))
        prior = prior_for(design, frame)
        with connection.created(path) as database:
            _start(Entry.new(database, "creation", "Created for arrivals."), design, frame, prior)
        return
    source = design.frame if source is None else source
    if source is None:
        raise InputError('Give a frame, or name it in the study file: frame = "frame.csv".')
    saved, asked = load_prior(design), as_names(groups)
    learned = (saved and saved.columns) or []
    wanted = [*(asked or learned or ["group"]), *columns_named(design)]
    table, ids = read_frame(source, case_id, wanted, read)
    design, frame, members = laid_out(design, table, group_columns(design, table, asked, learned))
    design, prior = replace(design, seed=settled_seed(design.seed)), prior_for(design, frame, saved)
    if design.release:
        _check_release(design, prior, frame)
    cases = cases_in(table, ids, members.group, design)

    with connection.created(path) as database:
        entry = Entry.new(database, "creation", f"Created with {len(ids):,} cases.")
        _start(entry, design, frame, prior)
        add_cases(entry, cases, np.arange(len(ids)))


def _start(entry: Entry, design: Study, frame: Frame, prior: Prior) -> None:
    columns = json.dumps(frame.columns)
    entry.add_row("study", prior=prior.to_json(), group_columns=columns, created_by=__version__)
    names, levels = list(design.groups), map(json.dumps, frame.levels)
    entry.add_rows("groups", group_id=range(len(names)), name=names, levels=levels)
    add_design(entry, design, 0, "Created.")


def _check_release(design: Study, prior: Prior, frame: Frame) -> None:
    from bayesbandit.allocation.problem import Problem
    from bayesbandit.allocation.release.risk import shortfall

    problem = Problem.from_study(design, prior, frame)
    if reason := shortfall(problem, problem.before_any_batch(frame.cases)):
        raise InputError(f"The budget is too small: {reason}")
