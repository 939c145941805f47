"""What would the designs have done with real people? Two waves that the priors had not seen.

    python analyses/replay.py doorstep.csv

doorstep.csv has a row for each home in the three doorstep surveys of DellaVigna, List and
Malmendier (2012), Quarterly Journal of Economics 127(1), and with Rao (2017), Review of Economic
Studies 84(1), from the authors' replication files: wave, voter, dollars, minutes, flyer, completed.
Thornton (2008), American Economic Review 98(5), is included: see data/README.md.

The costs, budgets and population shares are made up. The answers are real.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import THORNTON, show

import bayesbandit as bb

SCHEDULE = {
    "payment": "promised",
    "overspend_risk": 0.01,
    "batches": 6,
    "days_between_batches": 7,
    "response_window_days": 7,
    "pay_late": False,
    "reminders": [],
    "seed": 1,
}


def doorstep(path):
    """The short survey of 2011, announced by a flyer, after the two earlier surveys."""
    homes = pd.read_csv(path).query("flyer != 'none'")  # the others could not know of the offer
    columns = {"amount": "dollars", "response": "completed"}
    past = homes[homes.wave < 2011].drop(columns="voter")
    fit = bb.fit_wta(past, **columns, wave="wave", covariates=["minutes"], seed=1)
    alike = fit.warm_start([0, 10], {"minutes": 5})
    names = ["voter", "non-voter"]
    prior = bb.Prior(**vars(alike) | alike.tables(alike.groups * 2, [0, 1]) | {"groups": names})
    wave = bb.read_waves(
        homes.query("wave == 2011 and minutes == 5"), **columns, groups=["voter"], wave="wave"
    )
    groups = {name: {"target_share": 0.5, "cases": 3000} for name in names}
    keys = {"currency": "USD", "amounts": [0, 10], "contact_cost": 2, "groups": groups}
    return prior, wave, keys, [8_000, 16_000, 20_000]


def thornton(past_half, next_half):
    """Half of the villages, after the other half. Amounts are put in bands, at their middles."""
    people = pd.read_csv(bb.example_data("thornton"))
    menu = [0, 30, 100, 200, 300]
    banded = people.assign(kwacha=np.array(menu)[np.digitize(people.kwacha, [1, 61, 151, 251])])
    fit = bb.fit_wta(people[people.half == past_half], **THORNTON, seed=1)
    wave = bb.read_waves(banded[banded.half == next_half], **THORNTON)
    prior = fit.warm_start(menu)
    groups = {name: {"target_share": 0.25, "cases": 350} for name in prior.groups}
    keys = {"currency": "MWK", "amounts": menu, "contact_cost": 10, "groups": groups}
    return prior, wave, keys, [25_000, 50_000, 100_000]


def rows(name, prior, wave, keys, budgets):
    with tempfile.TemporaryDirectory() as folder:
        prior.save(path := Path(folder) / "prior.json")
        for budget in budgets:
            plan = bb.plan(bb.Study(**SCHEDULE, **keys, budget=budget, prior=path), replay=wave)
            table = plan.replay.table.set_index("design")
            yield {
                "wave": name,
                "people": plan.replay.people,
                "thin cells": len(plan.replay.thin_cells),
                "budget": budget,
                "best flat": plan.replay.best_flat,
                **table.loc[plan.own, ["gain", "gain_low", "gain_high", "overspend_chance"]],
                "recommended": plan.recommended,
                "its gain": table.gain[plan.recommended],
            }


show(
    [
        *rows("doorstep, 2011", *doorstep(sys.argv[1])),
        *rows("Thornton, even villages", *thornton("odd", "even")),
        *rows("Thornton, odd villages", *thornton("even", "odd")),
    ]
)
