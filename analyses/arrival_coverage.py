"""Do the report's 95% intervals hold in studies of arrivals, each run through a real ledger?

python analyses/arrival_coverage.py [STUDIES]

Under drift a rate has no one true value, so only the contrasts are judged there.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from arrival_worlds import MARGINS, MENU, Kind, World
from common import show

KINDS = {
    "steady": Kind(),
    "falling by 15 points": Kind(drift=0.15),
    "a burst, margins and drift": Kind({"groups": {}, "margins": MARGINS}, burst=0.8, drift=0.15),
}


def intervals(kind, study, seed):
    world = World(kind, study, seed)
    with tempfile.TemporaryDirectory() as folder:
        results = world.run(Path(folder) / "study.db").results()
    shares = results.status.groups.target_share.to_numpy()
    truth = pd.DataFrame([*world.rates, shares @ world.rates], [*world.listed.groups, ""], MENU)
    rows = results.contrasts.assign(of="contrasts")
    if not kind.drift:
        rows = pd.concat([rows, results.rates.assign(of="rates")], ignore_index=True)
    rows = rows.fillna({"group": ""})
    true = [
        truth.at[row.group, row.amount] - truth.loc[row.group].get(row.against, 0)
        for row in rows.itertuples()
    ]
    holds = np.where(rows.estimate.isna(), np.nan, (rows.low <= true) & (rows.high >= true))
    return rows.assign(holds=holds, level=np.where(rows.group == "", "overall", "by group"))


def summary(rows):
    each = rows.groupby(["group", "amount", "against"], dropna=False).holds.agg(["mean", "count"])
    each = each["mean"][each["count"] >= 200]
    figures = {"coverage": rows.holds.mean(), "lowest": each.min(), "highest": each.max()}
    return pd.Series(figures | {"not estimable": rows.holds.isna().mean()})


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 500)
    with ProcessPoolExecutor() as pool, tempfile.TemporaryDirectory() as folder:
        for name, kind in KINDS.items():
            rows = pd.concat(pool.map(partial(intervals, kind, kind.study(folder)), seeds))
            show(rows.groupby(["of", "level"]).apply(summary).reset_index().assign(study=name))
