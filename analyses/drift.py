"""Fit waves exported from adaptive studies in which money does nothing and response drifts.

Falling response leaves money unspent, so later batches offer more, and money seems to backfire.
"""

import logging
import tempfile
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from common import COUNTS, frame_of, panel_study, show

import bayesbandit as bb

STUDIES = 30
RATES = np.linspace(0.5, 0.1, 8)  # by batch, whatever the group or amount
logging.getLogger("bayesbandit").setLevel(logging.ERROR)

rows = []
with tempfile.TemporaryDirectory() as folder:
    study = panel_study(folder)
    for seed in range(STUDIES):
        campaign = bb.Campaign.create(
            Path(folder) / f"{seed}.db", replace(study, seed=seed), frame_of(study)
        )
        rng = np.random.default_rng(seed)
        for week, rate in enumerate(RATES):
            day = date(2027, 1, 4) + timedelta(7 * week)
            offers = campaign.assign(on=day)
            done = offers[rng.random(len(offers)) < rate]
            campaign.record(
                done.assign(outcome="complete", date=day), day + timedelta(7), up_to_date=True
            )
        wave = campaign.export_wave()
        for name, data in [("as exported", wave), ("batch removed", wave.drop(columns="batch"))]:
            ends = bb.fit_wta(data, **COUNTS, seed=seed).overall([0, 20]).values
            lift = ends[..., 1] - ends[..., 0]
            low, high = np.quantile(lift, [0.05, 0.95])
            rows.append(
                {"data": name, "mean lift (truth 0)": lift.mean(), "90% coverage": low <= 0 <= high}
            )
show(pd.DataFrame(rows).groupby("data", as_index=False).mean())
