"""Do the 90% intervals that `status` gives hold a study's end? Each study runs through a ledger.

The true delays are not among the curves that the product assumes. The status is taken before each
batch, and a week after the last; or before each quarter of the arrivals.
"""

import logging
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from arrival_worlds import Kind, World
from common import PANEL, frame_of, mail, panel_study, show, web, web_with_reminders

import bayesbandit as bb
from bayesbandit.allocation.forecast.delay_prior import horizon
from bayesbandit.priors.matching import prior_for

STUDIES = 60
START = date(2027, 1, 4)
ARRIVALS = {
    "arrivals, steady": Kind(expected=1000),
    "arrivals, in a burst": Kind(expected=1000, burst=0.8),
    "arrivals, paid clicks": Kind({"contact_cost": 0.3}, expected=1000),
}


def held(study, waves, delays, seed):
    logging.disable(logging.WARNING)
    rng, frame, statuses = np.random.default_rng(seed), frame_of(study), []
    rates = pd.DataFrame(waves[seed], list(study.groups), [one.name for one in study.all_offers])
    curve, done = delays(np.arange(horizon(study) + 1.0)), pd.Series(dtype=int)
    with tempfile.TemporaryDirectory() as folder:
        campaign = bb.Campaign.create(Path(folder) / "study.db", replace(study, seed=seed), frame)

        def record(today):
            known = done[done < today]
            dates = [START + timedelta(int(day)) for day in known]
            rows = pd.DataFrame({"case_id": known.index, "outcome": "complete", "date": dates})
            if len(rows):
                campaign.record(rows, START + timedelta(today), up_to_date=True)

        for today in range(0, 7 * study.batches + 1, 7):
            record(today)
            statuses.append(campaign.status())
            if study.reminders:
                campaign.remind(START + timedelta(today))
            if today < 7 * study.batches:
                made = campaign.assign(START + timedelta(today))
                chance = rates.stack()[list(zip(made.group, made.offer, strict=True))].to_numpy()
                ids = made.case_id[rng.random(len(made)) < chance]
                lags = rng.choice(len(curve) - 1, len(ids), p=np.diff(curve) / curve[-1])
                done = pd.concat([done, pd.Series(today + lags, ids)]).groupby(level=0).min()
        if study.reminders:
            record(today + 7)
            campaign.remind(START + timedelta(today + 7))
        record(today + horizon(study))
        return judged(statuses, campaign.status())


def held_for_arrivals(kind, study, seed):
    world, statuses = World(kind, study, seed), []
    looks = np.linspace(0, len(world.day), 4, endpoint=False).astype(int)

    def watch(campaign, arrival):
        if arrival in looks:
            statuses.append(campaign.status())

    with tempfile.TemporaryDirectory() as folder:
        return judged(statuses, world.run(Path(folder) / "study.db", watch).status())


def judged(statuses, end):
    """For each status, whether its two intervals held, and the first's width."""
    completes = end.groups.completes.sum()
    return [
        (
            one.projected_range[0] <= end.effective_n <= one.projected_range[1],
            np.ptp(one.projected_range) / end.effective_n,
            one.projected_completes_range[0] <= completes <= one.projected_completes_range[1],
        )
        for one in statuses
        if np.ptp(one.projected_range)  # the others have nothing left to project
    ]


def row(pool, name, one_study):
    results = list(pool.map(one_study, range(STUDIES)))
    size, width, completes = np.concatenate(results).T
    by_study = [np.mean([one[0] for one in result]) for result in results]
    figures = {"held": size.mean(), "error": np.std(by_study) / STUDIES**0.5}
    return {"study": name, **figures, "completes": completes.mean(), "width": np.median(width)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor() as pool:
        usual = panel_study(folder, 600, batches=4, pay_late=True, reminders=[])
        rates = prior_for(usual).possible_waves(4 * STUDIES, seed=1).reshape(4, STUDIES, 3, -1)
        twice = replace(usual, pay_late=False, follow_up={"amounts": [5, 20]})
        fit = bb.fit_wta(bb.example_data("panel"), **PANEL, seed=1)
        fit.warm_start(study=twice).save(path := Path(folder) / "follow_ups.json")
        twice = replace(twice, prior=path)
        reminded = replace(usual, reminders=[{"day": 7, "cost": 0.2}, {"day": 14, "cost": 0.2}])
        studies = {
            "web": (usual, rates[0], web),
            "mail": (replace(usual, response_window_days=35), rates[1], mail),
            "declared reminders": (reminded, rates[2], web_with_reminders),
            "follow-ups": (twice, prior_for(twice).possible_waves(STUDIES, seed=2), web),
            "no prior": (replace(usual, prior=None), rates[3], web),
            "reminders unsaid, and none sent": (replace(usual, reminders=None), rates[0], web),
        }
        runs = {name: partial(held, *study) for name, study in studies.items()}
        for name, kind in ARRIVALS.items():
            runs[name] = partial(held_for_arrivals, kind, kind.study(tempfile.mkdtemp(dir=folder)))
        show(row(pool, name, run) for name, run in runs.items())
