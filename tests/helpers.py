"""Small studies and frames for tests. All data here is made up."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

import bayesbandit as bb

START = date(2027, 1, 4)
PANEL = {
    "amount": "dollars",
    "response": "completed",
    "trials": "invited",
    "groups": ["age"],
    "wave": "year",
}
PANEL_OPTIONS = "--amount dollars --response completed --trials invited --group age --wave year"
PACKAGES = {
    "amounts": None,
    "payment": None,
    "offers": {"nothing": {}, "promise": {"promised": 10}, "both": {"prepaid": 2, "promised": 10}},
}
MAILINGS = {
    "reminders": [{"day": 3, "cost": 0.5, "name": "postcard"}, {"day": 10, "cost": 2}],
    "response_window_days": 21,
    "pay_late": False,
}


def day(offset):
    return START + timedelta(int(offset))


def study(**changes):
    keys = {
        "currency": "USD",
        "budget": 1000,
        "amounts": [0, 2.5, 10],
        "payment": "promised",
        "contact_cost": 0.1,
        "overspend_risk": 0.01,
        "batches": 4,
        "days_between_batches": 7,
        "response_window_days": 7,
        "seed": 1,
        "groups": {
            "young": {"target_share": 0.5, "cases": 200},
            "old": {"target_share": 0.5, "cases": 200},
        },
    }
    return bb.Study(**keys | changes)


def frame(design):
    groups = np.repeat(list(design.groups), [group.cases for group in design.groups.values()])
    return pd.DataFrame({"case_id": [f"{n:06d}" for n in range(len(groups))], "group": groups})


def campaign(path, **changes):
    design = study(**changes)
    return bb.Campaign.create(path, design, frame(design))


def outcomes(ids, outcome="complete", on=0):
    """`on` is a day for them all, or one for each."""
    dates = [day(offset) for offset in np.broadcast_to(on, len(ids))]
    return pd.DataFrame({"case_id": list(ids), "outcome": outcome, "date": dates})


def tight_prior(folder, rates, amounts, groups, worth=1e5):
    alpha = worth * np.array([rates])
    bb.Prior(groups, amounts, [1], alpha, worth - alpha).save(folder / "tight.json")
    return folder / "tight.json"


def run_weeks(running, weeks, rate=lambda offers: 0.2 + offers.amount / 40, seed=1):
    rng = np.random.default_rng(seed)
    for week in range(weeks):
        offers = running.assign(on=day(7 * week))
        done = offers.case_id[rng.random(len(offers)) < rate(offers)]
        days = 7 * week + np.minimum(rng.exponential(1.5, len(done)), 6)
        running.record(outcomes(done, on=days), as_of=day(7 * week + 7), up_to_date=True)
    return running
