"""Small studies of arrivals for tests. All data here is made up."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

import bayesbandit as bb

OPENS = datetime(2020, 3, 2, 9, tzinfo=UTC)
YOUNG, OLD = {"age": "young"}, {"age": "old"}
MARGINS = {"age": {"young": 0.5, "old": 0.5}, "area": {"town": 0.6, "country": 0.4}}


def at(minutes):
    return OPENS + timedelta(minutes=float(minutes))


def study(expected=400, days=2, outcomes="live", **changes):
    keys = {
        "currency": "USD",
        "budget": 300,
        "amounts": [1, 2, 5],
        "payment": "promised",
        "contact_cost": 0,
        "pay_late": False,
        "seed": 1,
        "group_columns": ["age"],
        "groups": {"young": {"target_share": 0.5}, "old": {"target_share": 0.5}},
        "arrivals": {"expected": expected, "days": days, "hold_minutes": 60, "outcomes": outcomes},
    }
    return bb.Study(**keys | changes)


def campaign(path, **changes):
    return bb.Campaign.create(path, study(**changes))


def statuses(running, ids, minute):
    return [running.offer(case_id, at=at(minute)).status for case_id in ids]


def export(ids, outcome="complete", minute=0):
    return pd.DataFrame({"case_id": list(ids), "outcome": outcome, "date": at(minute).date()})


def run(running, count=400, minutes=2800, rate=lambda age, promised: 0.2 + promised / 12, seed=1):
    """One in five is young. Gives a row for each arrival until the study closes."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(count):
        levels = {
            "age": rng.choice(["young", "old"], p=[0.2, 0.8]),
            "area": rng.choice(["town", "country"]),
        }
        answer = running.offer(f"r{number}", levels, at=at(number * minutes / count))
        if answer.status == "closed":
            break
        won = answer.status == "offered" and rng.random() < rate(
            levels["age"], float(answer.promised)
        )
        if won:
            running.finish(answer.case_id, at=at(number * minutes / count + 5))
        rows.append({**answer._asdict(), **levels, "won": won})
    return pd.DataFrame(rows)
