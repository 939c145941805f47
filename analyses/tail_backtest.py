"""How often does a real wave respond better than the belief behind the budget's risk allows?

    python analyses/tail_backtest.py singer.csv doorstep.csv

Each survey is forecast from the others of its file. published_evidence.py describes the files.
"""

import sys

import numpy as np
import pandas as pd
from common import show
from scipy.stats import betabinom

import bayesbandit as bb
from bayesbandit.allocation.forecast.tail import with_tail
from bayesbandit.allocation.tuning import Tuning

COUNTS = {"amount": "dollars", "response": "responded", "trials": "invited", "wave": "survey"}


def chances(arms, conditions, **columns):
    """For each arm, the belief's chance of at least as many completes as there were."""
    for survey, its_arms in arms.groupby("survey"):
        fit = bb.fit_wta(arms[arms.survey != survey], **COUNTS, **columns, seed=1, progress=False)
        for arm in its_arms.itertuples():
            prior = fit.warm_start([arm.dollars], conditions(arm), extrapolate=True, force=True)
            belief = with_tail(prior, Tuning())
            each = betabinom.sf(arm.responded - 1, arm.invited, belief.alpha, belief.beta)
            yield belief.weights @ each.ravel()


singer = pd.read_csv(sys.argv[1])
homes = pd.read_csv(sys.argv[2]).query("flyer != 'none'").rename(columns={"wave": "survey"})
doorstep = homes.groupby(["survey", "minutes", "dollars"], as_index=False).completed.agg(
    invited="size", responded="sum"
)
found = {
    "Singer": chances(
        singer, lambda arm: {"timing": arm.timing if arm.dollars else "promised"}, timing="timing"
    ),
    "doorstep": chances(doorstep, lambda arm: {"minutes": arm.minutes}, covariates=["minutes"]),
}
show(
    {"data": name, "arms": len(each), "least chance": each.min()}
    | {f"past {1 - level:.0%}": int((each < level).sum()) for level in (0.1, 0.05, 0.01)}
    for name, each in ((name, np.array([*values])) for name, values in found.items())
)
