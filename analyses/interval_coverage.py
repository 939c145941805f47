"""Do the final report's 95% intervals for contrasts hold, over simulated adaptive studies?

A ledger for each study would take an hour, so this calls the planner's kernel directly.
"""

import tempfile

import numpy as np
import pandas as pd
from common import panel_study, show

from bayesbandit.allocation.setting import prior_for, setting_of
from bayesbandit.inference.effects import Trial, aipw, contrast_pairs, raw
from bayesbandit.numerics.streams import new_streams
from bayesbandit.planning.fielding import World, field_wave

STUDIES = 2000

with tempfile.TemporaryDirectory() as folder:
    study = panel_study(folder)
    prior = prior_for(study)
setting = setting_of(study, prior)
world = World(np.array([group.cases for group in study.groups.values()], dtype=float), 7, 0.0)
waves = prior.possible_waves(STUDIES, seed=1)
steady, falling = np.zeros(study.batches), np.linspace(0.2, 0, study.batches)
settings = {
    "an effect": (waves, steady),
    "no effect": (np.broadcast_to(waves[..., 2:3], waves.shape), steady),
    "drift": (waves, falling),
}
pairs = contrast_pairs(len(study.amounts))

rows = []
for name, (truths, drift) in settings.items():
    held = {aipw: [], raw: []}
    for rates, stream in zip(truths, new_streams(1, STUDIES), strict=True):
        fielded = field_wave(setting, world, rates + drift[:, None, None], stream)
        trial = Trial(fielded.probabilities, fielded.offers, fielded.completes, setting.shares)
        for method, results in held.items():
            for amount, other in pairs:
                truth = rates[:, amount] - rates[:, other]
                value, error = method(trial, {amount: 1, other: -1})
                covers = abs(value - np.append(truth, setting.shares @ truth)) <= 1.96 * error
                results.append(np.where(np.isnan(value), np.nan, covers))
    for method, results in held.items():
        table = np.reshape(results, (STUDIES, len(pairs), -1))
        coverage = np.nanmean(table, axis=0)
        rows.append(
            {
                "setting": name,
                "method": method.__name__,
                "overall, lowest": coverage[:, -1].min(),
                "highest": coverage[:, -1].max(),
                "by group, lowest": coverage[:, :-1].min(),
                "not estimable": pd.isna(table).mean(),
            }
        )
show(rows)
