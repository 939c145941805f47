"""Whole-process time and memory of each field command, by the size of the frame.

python analyses/benchmark_field.py [CHECKOUT]

With another CHECKOUT of the project, the two take turns at each size.
"""

import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from common import HERE, frame_of, measure, panel_study, show

import bayesbandit as bb

FIT = "--amount dollars --response completed --trials invited --group age --wave year --seed 1"


def commands(study, code):
    """Run a study of four batches. Each command's worst seconds and gigabytes."""
    rng, heard, rows = np.random.default_rng(1), [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def run(*words):
            return measure("-m", "bayesbandit", *words, code=code, folder=folder)

        def field(command, *options):
            rows.append((command, *run("field", command, "study.db", *options)))

        if study.prior:  # each checkout makes it in its own format
            run("fit", bb.example_data("panel"), *FIT.split())
            run("prior", "fit.nc", "--out", study.prior)
        (folder / "study.toml").write_text(study.to_toml())
        bb.write_table(frame_of(study), folder / "frame.csv")
        field("create", "study.toml", "frame.csv")
        for week in range(4):
            day = date(2027, 3, 4) + timedelta(7 * week)
            field("assign", "--on", day, "--out", f"offers_{week}.csv")
            ids = pd.read_csv(folder / f"offers_{week}.csv", dtype=str)[["case_id"]]
            done = ids[rng.random(len(ids)) < 0.3]
            days = [day + timedelta(lag) for lag in rng.integers(7, size=len(done)).tolist()]
            heard.append(done.assign(outcome="complete", date=days))
            bb.write_table(pd.concat(heard), folder / "outcomes.csv")
            field("record", "outcomes.csv", "--as-of", day + timedelta(7))
        field("status")
        field("pay", "--out", "payout.csv")
        field("export", "--out", "cases.csv")
    table = pd.DataFrame(rows, columns=["command", "seconds", "GB"])
    return table.groupby("command", sort=False).max()


checkouts, rows = [HERE, *(Path(path).resolve() for path in sys.argv[1:])], []
with tempfile.TemporaryDirectory() as name:
    studies = {4_000: panel_study(name, cases=1334, batches=4)}
    for cases in (100_000, 1_000_000):
        groups = {f"g{n}": {"target_share": 0.02, "cases": cases // 50} for n in range(50)}
        studies[cases] = panel_study(name, batches=4, budget=3 * cases, groups=groups, prior=None)
    for code in checkouts:
        commands(studies[4_000], code)  # compiles, if this is a first start
    for cases, study in studies.items():
        for code in checkouts:
            found = commands(study, code)
            rows.append({"cases": cases, "code": code.name, **found.seconds, "GB": found.GB.max()})
print(f"import pandas: {np.median([measure('-c', 'import pandas')[0] for _ in range(7)]):.2f} s")
show(rows)
