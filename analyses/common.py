"""What the scripts in this folder share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import bayesbandit as bb

HERE = Path(__file__).resolve().parents[1]
FIGURES = HERE / "docs" / "figures"
COUNTS = {"amount": "amount", "response": "completed", "trials": "invited", "groups": ["group"]}
COUNT_OPTIONS = "--amount amount --response completed --trials invited --wave wave"
PANEL = {
    "amount": "dollars",
    "response": "completed",
    "trials": "invited",
    "groups": ["age"],
    "wave": "year",
}
THORNTON = {
    "amount": "kwacha",
    "response": "collected",
    "trials": "offered",
    "groups": ["age", "distance"],
}
WIDE_MENU = [0, 5, 10, 20, 50, 100]
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
"""


def save(figure, name):
    figure.savefig(FIGURES / f"{name}.png", dpi=100)
    print(f"Wrote docs/figures/{name}.png")


def show(rows):
    print(pd.DataFrame(rows).round(3).to_string(index=False), flush=True)


def cells(waves, groups, amounts, invited):
    index = pd.MultiIndex.from_product(
        [range(waves), groups, amounts], names=["wave", "group", "amount"]
    )
    return index.to_frame(index=False).assign(invited=invited)


def simulated_waves(groups, waves, invited):
    """Counts at eight amounts, from a smooth curve."""
    rng, data = (
        np.random.default_rng(1),
        cells(waves, range(groups), [0, 1, 2, 5, 10, 20, 30, 50], invited),
    )
    level = rng.normal(-1.5, 0.5, groups)[data.group] + rng.normal(0, 0.3, waves)[data.wave]
    rate = expit(level + 1.2 * data.amount / (data.amount + 8))
    return data.assign(completed=rng.binomial(invited, rate))


def panel_study(folder, cases=1500, menu=None, **changes):
    """A study on the simulated panel's groups and amounts, with the prior that it gives."""
    prior = bb.fit_wta(bb.example_data("panel"), **PANEL, seed=1).warm_start(menu, extrapolate=True)
    prior.save(Path(folder) / "prior.json")
    keys = {
        "currency": "USD",
        "budget": 9 * cases,
        "amounts": prior.amounts,
        "payment": "promised",
        "contact_cost": 1,
        "overspend_risk": 0.01,
        "batches": 8,
        "days_between_batches": 7,
        "response_window_days": 7,
        "pay_late": False,
        "prior": Path(folder) / "prior.json",
        "seed": 1,
        "groups": {name: {"target_share": 1 / 3, "cases": cases} for name in prior.groups},
    }
    return bb.Study(**keys | changes)


def web(days):
    """Half within a day, and a long thin tail."""
    return stats.fisk.cdf(days, 1.3)


def mail(days):
    """Two days in the post, and then a median of ten more."""
    return stats.gamma.cdf(days - 2, 1.4, scale=9.3)


def web_with_reminders(days):
    return 0.6 * web(days) + 0.25 * web(days - 7) + 0.15 * web(days - 14)


def web_with_late_reminder(days):
    """It goes out a week after the window has closed, and on the day of the last batch."""
    return 0.75 * web(days) + 0.25 * web(days - 14)


def mail_with_reminder(days):
    first = stats.gamma(2, loc=2, scale=3)
    return 0.65 * first.cdf(days) + 0.35 * first.cdf(days - 14)


def mail_with_deadline(days):
    """A tenth of the completes come on the last day of a 35-day window."""
    return 0.9 * mail(days) / mail(35) + 0.1 * (days >= 35)


def mailings_with(*shares):
    """The shares of completes that follow an invitation, and mailings on days 10 and 24."""
    each = stats.gamma(2, loc=2, scale=3)
    return lambda days: np.array(shares) @ each.cdf(days - np.array([[0], [10], [24]]))


def simulator_for(study, waves, delays):
    """For a study without households. `delays` gives the share of completes in by some days."""
    from bayesbandit.allocation.forecast.delay_prior import horizon
    from bayesbandit.allocation.respondents import SharedHouseholds
    from bayesbandit.planning.simulator import Simulator
    from bayesbandit.study.frame_summary import Frame

    frame, curve = Frame.from_counts(study), delays(np.arange(horizon(study) + 1.0))
    return Simulator(
        frame.cases, SharedHouseholds.from_frame(frame), waves, curve[None] / curve[-1]
    )


def frame_of(study):
    groups = np.repeat(list(study.groups), [group.cases for group in study.groups.values()])
    return pd.DataFrame({"case_id": [f"{n:07d}" for n in range(len(groups))], "group": groups})


def measure(*command, python=sys.executable, code=HERE, folder=None):
    """Seconds and peak gigabytes of a whole process (on Linux) that uses the package in `code`."""
    # A child starts with its parent's peak memory, so a small process stands between.
    meter = [sys.executable, "-c", _METER, python, *map(str, command)]
    output = subprocess.check_output(meter, cwd=folder, env=os.environ | {"PYTHONPATH": str(code)})
    return tuple(map(float, output.split()))
