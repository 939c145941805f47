"""Whole-process seconds of a first run, and of `plan` on several designs.

python analyses/benchmark_plan.py [CHECKOUT]

With another CHECKOUT of the project, the two take turns at each job.
"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from common import HERE, measure, panel_study, show

import bayesbandit as bb

FIRST_RUN = [
    "init --frame frame.csv --group a --budget 9000 --response 0.2 --out first.toml",
    "plan first.toml --waves 20",
    "field create first.db first.toml",
    "field assign first.db --on 2027-01-04 --out offers.csv",
    "field status first.db",
]
SIZES = {"a": 4, "b": 3, "c": 4}  # the levels of the frame's columns
checkouts = [HERE, *(Path(path).resolve() for path in sys.argv[1:])]


def run(line, code, folder, cache):
    """Seconds, with compiled code kept in the folder `cache`."""
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(cache)):
        return measure("-m", "bayesbandit", *line.split(), code=code, folder=folder)[0]


def first_runs(frame, code, cache):
    """With nothing compiled yet, with all compiled, and where nothing can be kept."""
    for name, kept in [("first", True), ("again", True), ("read-only", False)]:
        with tempfile.TemporaryDirectory() as folder:
            frame.to_csv(Path(folder) / "frame.csv", index=False)
            seconds = {
                line.removeprefix("field ").split()[0]: run(
                    line, code, folder, cache if kept else tempfile.mkdtemp(dir=folder)
                )
                for line in FIRST_RUN
            }
        yield {"run": name, "code": code.name, **seconds, "in all": sum(seconds.values())}


def designs(folder):
    panel = panel_study(folder, cases=1334)
    yield "3 groups, no offer open at a batch", panel
    yield "the same, late completes paid", replace(panel, pay_late=True)
    yield "the same, under a hard cap", replace(panel, overspend_risk=0)

    margins = {name: {f"{name}{n}": 1 / size for n in range(size)} for name, size in SIZES.items()}
    keys = {"amounts": [0, 10, 20], "batches": 4, "budget": 20_000, "groups": {}}
    many = replace(panel, **keys, margins=margins, frame=folder / "frame.csv")
    twice = replace(many, release=[0.4, 0.6], follow_up={"amounts": [0, 10, 20, 40]})
    few = replace(twice, margins={"a": margins["a"]})
    for name, study in {
        "4 groups with follow-ups": few,
        "the same, in households": replace(few, household="home"),
        "48 groups and margins": many,
        "the same, with follow-ups": twice,
    }.items():
        bb.published_prior(replace(study, prior=None), response=0.2).save(study.prior)
        yield name, study


with tempfile.TemporaryDirectory() as name:
    folder, rng = Path(name), np.random.default_rng(1)
    frame = pd.DataFrame({"case_id": range(4000), "home": rng.integers(3000, size=4000)})
    for column, size in SIZES.items():
        frame[column] = [f"{column}{level}" for level in rng.integers(size, size=4000)]
    frame.to_csv(folder / "frame.csv", index=False)
    caches, rows = {code: folder / f"cache_{n}" for n, code in enumerate(checkouts)}, []
    show(row for code in checkouts for row in first_runs(frame, code, caches[code]))
    for job, study in designs(folder):
        (folder / "study.toml").write_text(study.to_toml())
        times = {
            code.name: run("plan study.toml", code, folder, caches[code]) for code in checkouts
        }
        rows.append({"plan": job, **times})
    show(rows)
