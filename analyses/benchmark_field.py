"""Whole-process time and memory of each field command, by the size of the frame."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import frame_of, measure, panel_study, show

import bayesbandit as bb


def commands(folder, study):
    """Run a study of four batches. Each command's worst seconds and gigabytes."""
    ledger, offers, outcomes = folder / "study.db", folder / "offers.csv", folder / "outcomes.csv"
    (folder / "study.toml").write_text(study.to_toml())
    bb.write_table(frame_of(study), folder / "frame.csv")
    rng, heard, rows = np.random.default_rng(1), [], []

    def run(command, *options):
        seconds, memory = measure("-m", "bayesbandit", "field", command, ledger, *options)
        rows.append({"command": command, "seconds": seconds, "GB": memory})

    run("create", folder / "study.toml", folder / "frame.csv")
    for day in (4, 11, 18, 25):
        run("assign", "--on", f"2027-03-{day:02d}", "--out", offers)
        ids = pd.read_csv(offers, dtype=str)[["case_id"]]
        heard.append(
            ids[rng.random(len(ids)) < 0.3].assign(outcome="complete", date=f"2027-03-{day:02d}")
        )
        bb.write_table(pd.concat(heard), outcomes)
        run(
            "record",
            outcomes,
            "--as-of",
            np.datetime64(f"2027-03-{day:02d}") + np.timedelta64(7, "D"),
            "--up-to-date",
        )
    run("status")
    run("pay", "--out", folder / "payout.csv")
    run("export", "--out", folder / "cases.csv")
    for file in (ledger, folder / "payout.csv"):
        file.unlink(missing_ok=True)
    return pd.DataFrame(rows).groupby("command", sort=False).max()


with tempfile.TemporaryDirectory() as name:
    small = panel_study(name, cases=1334, batches=4)
    commands(Path(name), small)  # compiles, if this is a first start
    pandas = np.median([measure("-c", "import pandas")[0] for _ in range(7)])
    table = commands(Path(name), small)[["seconds"]]
    table["× import pandas"] = table.seconds / pandas
    for cases in (100_000, 1_000_000):
        groups = {f"g{n}": {"target_share": 0.02, "cases": cases // 50} for n in range(50)}
        study = panel_study(name, batches=4, budget=3 * cases, groups=groups, prior=None)
        table = table.join(commands(Path(name), study).add_suffix(f", {cases:,}"))
print(f"import pandas: {pandas:.2f} s")
show(table.reset_index())
