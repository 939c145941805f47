"""Whole-process time and memory of `fit`.

python analyses/benchmark_fit.py
    Fits of many people or of many amounts.
python analyses/benchmark_fit.py PYTHON_WITH_BAMBI PEOPLE.csv
    Beside Bambi, on a row per person with kwacha, got and district.
    Bambi needs an environment of its own: with nutpie present, PyMC picks another sampler.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import COUNT_OPTIONS, measure, show, simulated_waves
from scipy.special import expit

import bayesbandit as bb

BAMBI = """
import sys, bambi, numpy as np, pandas as pd
formula = "got ~ np.log1p(kwacha) + (np.log1p(kwacha) | district)"
model = bambi.Model(formula, pd.read_csv(sys.argv[1]), family="bernoulli")
trace = model.fit(random_seed=1)
open(sys.argv[2], "w").write(str(int(trace.sample_stats["diverging"].sum())))
"""
folder, rows = Path(tempfile.mkdtemp()), []


def people(counts, trials, response):
    """A row per person."""
    table = counts.loc[counts.index.repeat(counts[trials])]
    got = table.groupby(level=0).cumcount().to_numpy() < table[response].to_numpy()
    return table.drop(columns=[trials, response]).assign(got=got.astype(int))


def fit(name, data, options, repeats=1):
    data.to_csv(folder / "data.csv", index=False)
    command = ["-m", "bayesbandit", "fit", "data.csv", *options.split(), "--seed", 1]
    seconds, memory = np.median([measure(*command, folder=folder) for _ in range(repeats)], axis=0)
    checks = bb.load_fit(folder / "fit.nc").diagnostics().table.set_index("check").value
    rows.append(
        {
            "job": name,
            "seconds": seconds,
            "GB": memory,
            "bulk ESS": checks["bulk ESS"],
            "divergences": checks["divergences"],
        }
    )


def beside_bambi(python, thornton):
    fit("fit", pd.read_csv(thornton), "--amount kwacha --response got --group district", 3)
    command = ["-c", BAMBI, thornton, folder / "divergences"]
    seconds, memory = min(measure(*command, python=python) for _ in range(2))  # the second is warm
    divergences = int(command[-1].read_text())
    rows.append({"job": "Bambi", "seconds": seconds, "GB": memory, "divergences": divergences})


def at_scale():
    common = "--amount amount --group group --wave wave"
    million = simulated_waves(5, 5, 5000)
    fit("a million people, as counts", million, f"{COUNT_OPTIONS} --group group")
    fit(
        "a million people, as rows",
        people(million, "invited", "completed"),
        f"{common} --response got",
    )

    rng = np.random.default_rng(1)
    varied = pd.DataFrame(
        {
            "amount": rng.uniform(0, 50, 50_000).round(2),
            "minutes": rng.normal(15, 4, 50_000),
            "group": rng.integers(0, 4, 50_000),
        }
    )
    varied["got"] = rng.random(50_000) < expit(-0.05 * varied.minutes + np.log1p(varied.amount) / 4)
    fit(
        "5,000 amounts and a covariate",
        varied,
        "--amount amount --response got --group group --covariate minutes",
    )


if sys.argv[1:]:
    beside_bambi(*sys.argv[1:])
else:
    at_scale()
show(rows)
