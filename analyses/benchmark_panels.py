"""Whole-process time and memory of large jobs, each also at a tenth of its size.

python analyses/benchmark_panels.py [JOB ...] [--beside CHECKOUT] [--singer FILE] [--thornton FILE]

The jobs are named in JOBS, and all run by default. Another CHECKOUT of the project then runs those
in COMPARED. The two real studies are not shipped, and their jobs are skipped without them: Singer's
has survey, dollars, timing, invited and responded, and Thornton's has kwacha, got and district.
"""

import argparse
import pickle
import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from common import COUNT_OPTIONS, HERE, measure, show, simulated_waves
from scipy.special import expit

import bayesbandit as bb

AMOUNTS = [0, 5, 10, 20, 40]
NOTICING = 0.7
PLAN_REPORT = (
    "import pickle, sys, bayesbandit as bb\n"
    "bb.report(pickle.load(open(sys.argv[1], 'rb')), sys.argv[2], yes=True)"
)


def run(folder, code, command, *options):
    return measure("-m", "bayesbandit", command, *options, code=code, folder=folder)


def fit(folder, code, data, options):
    data.to_csv(folder / "waves.csv", index=False)
    (folder / "fit.nc").unlink(missing_ok=True)
    result = run(folder, code, "fit", "waves.csv", *options.split(), "--seed", 1)
    if code == HERE and not bb.load_fit(folder / "fit.nc").diagnostics().ok:
        print("The next fit failed a check.")
    return result


def groups_of(sizes):
    """Every mix of some columns' levels, and its true log-odds without pay."""
    rng, names = np.random.default_rng(1), ["age", "education", "region"][: len(sizes)]
    index = pd.MultiIndex.from_product(map(range, sizes), names=names)
    groups = index.to_frame(index=False)
    level = sum(rng.normal(0, 0.4, n)[groups[name]] for name, n in zip(names, sizes, strict=True))
    return groups.assign(level=level - 1), names


def thin_panel(sizes, follow_ups=False):
    """Six waves in which each group has ten people at each amount; and the options to fit them."""
    rng, (groups, names) = np.random.default_rng(2), groups_of(sizes)
    waves = pd.DataFrame({"wave": range(6), "drift": rng.normal(0, 0.3, 6)})
    menu = pd.DataFrame({"amount": AMOUNTS})
    rows = groups.merge(waves, how="cross").merge(menu, how="cross").assign(invited=10)

    def rate(table, amount):
        return NOTICING * expit(table.level + table.drift + 2 * amount / (amount + 10))

    rows["completed"] = rng.binomial(rows.invited, rate(rows, rows.amount))
    options = " ".join([COUNT_OPTIONS, *(f"--group {name}" for name in names)])
    if follow_ups:  # all who stayed silent in one cell get the same one
        again = rows.assign(earlier=rows.amount, invited=rows.invited - rows.completed)
        again["amount"] = np.maximum(again.earlier, rng.choice(AMOUNTS, len(again)))
        before, now = rate(again, again.earlier), rate(again, again.amount)
        again["completed"] = rng.binomial(again.invited, (now - NOTICING * before) / (1 - before))
        rows, options = pd.concat([rows, again[again.invited > 0]]), f"{options} --earlier earlier"
    return rows.drop(columns=["level", "drift"]), options


def study_on(folder, sizes, cases, **changes):
    """A study file that is weighted to even margins, and has the prior from the folder's fit."""
    groups, names = groups_of(sizes)
    frame = groups.loc[np.arange(cases) % len(groups), names].astype(str)
    frame.assign(case_id=range(cases)).to_csv(folder / "frame.csv", index=False)
    keys = {
        "currency": "USD",
        "budget": 5 * cases,
        "amounts": [0, 10, 20],
        "payment": "promised",
        "contact_cost": 1,
        "overspend_risk": 0.01,
        "batches": 4,
        "days_between_batches": 7,
        "response_window_days": 7,
        "pay_late": False,
        "prior": folder / "prior.json",
        "frame": folder / "frame.csv",
        "seed": 1,
        "margins": {
            name: dict.fromkeys(map(str, range(size)), 1 / size)
            for name, size in zip(names, sizes, strict=True)
        },
    }
    study = bb.Study(**keys | changes)
    bb.load_fit(folder / "fit.nc").warm_start(study=study, force=True).save(study.prior)
    (folder / "study.toml").write_text(study.to_toml())
    return study


def small(folder, code, given):
    if given.thornton:
        options = "--amount kwacha --response got --group district"
        times = [fit(folder, code, pd.read_csv(given.thornton), options) for _ in range(3)]
        yield "fit, Thornton", np.median(times, axis=0)


def margins(folder, code, given):
    for sizes in [(5,), (4, 3, 4)]:
        yield f"fit, {np.prod(sizes)} groups", fit(folder, code, *thin_panel(sizes))
        yield f"report on those {np.prod(sizes)}", run(folder, code, "report", "fit.nc")


def backtest(folder, code, given):
    options = "--amount dollars --response responded --trials invited --wave survey --timing timing"
    for surveys in [4, 39] if given.singer else []:
        data = pd.read_csv(given.singer)
        data[data.survey.isin(data.survey.unique()[:surveys])].to_csv(folder / "singer.csv")
        result = run(folder, code, "backtest", "singer.csv", *options.split(), "--seed", 1)
        yield f"backtest, {surveys} surveys", result


def follow_ups(folder, code, given):
    for sizes in [(5,), (4, 3, 4)]:
        name = f"fit, {np.prod(sizes)} groups with follow-ups"
        yield name, fit(folder, code, *thin_panel(sizes, follow_ups=True))


def reports(folder, code, given):
    rng = np.random.default_rng(3)
    for sizes in [(6,), (5, 2, 5), (10, 5, 10)]:
        name = f"{np.prod(sizes)} groups"
        rows, options = thin_panel(sizes)
        fit(folder, code, rows[(rows.wave < 2) & (rows.amount <= 20)], options)
        yield f"report on a fit, {name}", run(folder, code, "report", "fit.nc")

        study = study_on(folder, sizes, 10_000)
        (folder / "plan").write_bytes(pickle.dumps(bb.plan(study, waves=20)))
        yield (
            f"report on a plan, {name}",
            measure("-c", PLAN_REPORT, "plan", "plan.html", folder=folder),
        )

        campaign = bb.Campaign.create(folder / f"{name}.db", study)
        for week in range(study.batches):
            day = date(2027, 3, 4) + timedelta(7 * week)
            offers = campaign.assign(day)
            done = offers.loc[rng.random(len(offers)) < 0.25 + offers.amount / 100, ["case_id"]]
            campaign.record(
                done.assign(outcome="complete", date=day), day + timedelta(7), up_to_date=True
            )
        yield f"report on a study, {name}", run(folder, code, "report", campaign.path)


def large(folder, code, given):
    for groups in (10, 100):
        result = fit(
            folder, code, simulated_waves(groups, 20, 50), f"{COUNT_OPTIONS} --group group"
        )
        yield f"fit, {groups} groups x 20 waves x 8 amounts", result


JOBS = {job.__name__: job for job in (small, margins, backtest, follow_ups, reports, large)}
COMPARED = (small, margins, backtest, large)


def warm(folder, code, jobs):
    """Compile what the jobs need, so that it is not timed."""
    for with_follow_ups in {False, follow_ups in jobs}:
        fit(folder, code, *thin_panel((2,), with_follow_ups))
    if reports in jobs:
        bb.plan(study_on(folder, (2,), 100), waves=2)


parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("jobs", nargs="*")
for option in ("--beside", "--singer", "--thornton"):
    parser.add_argument(option, type=lambda path: Path(path).resolve())
given, rows = parser.parse_args(), {}
chosen = [JOBS[name] for name in given.jobs or JOBS]
for version, code in [("", HERE), (" beside", given.beside)][: 2 if given.beside else 1]:
    jobs = [job for job in chosen if code == HERE or job in COMPARED]
    with tempfile.TemporaryDirectory() as folder:
        warm(Path(folder), code, jobs)
        for job in jobs:
            for name, (seconds, memory) in job(Path(folder), code, given):
                print(f"{name}{version}: {seconds:.1f} s, {memory:.2f} GB", flush=True)
                row = rows.setdefault(name, {"job": name})
                row |= {f"seconds{version}": seconds, f"GB{version}": memory}
show(rows.values())
