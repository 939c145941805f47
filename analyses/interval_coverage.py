"""Do the final report's 95% intervals for contrasts hold, over simulated adaptive studies?

A ledger for each study would take an hour, so this calls the planner's simulator directly.
"""

import tempfile
from dataclasses import replace

import numpy as np
from common import WIDE_MENU, panel_study, show, simulator_for

from bayesbandit.allocation.problem import Problem
from bayesbandit.estimators.effects import aipw, raw
from bayesbandit.estimators.experiment import Experiment
from bayesbandit.priors.matching import prior_for

STUDIES = 2000
ENOUGH = 400  # estimates of a contrast, for its coverage to be worth quoting


def coverage(study, truths, drift):
    problem, pairs = Problem.from_study(study, prior_for(study)), study.contrasts
    shares, held = problem.targets.shares, {aipw: [], raw: []}
    drifting = truths[:, None] + drift[:, None, None]
    studies = simulator_for(study, drifting, lambda days: np.minimum(days, 1)).studies(problem)
    for rates, offers, completes, chances in zip(truths, *studies, strict=True):
        experiment = Experiment.from_counts(chances, offers, completes, shares)
        for method, results in held.items():
            for offer, other in pairs:
                truth = rates[:, offer] - rates[:, other]
                value, error = method(experiment, {offer: 1, other: -1})
                covers = abs(value - np.append(truth, shares @ truth)) <= 1.96 * error
                results.append(np.where(np.isnan(value), np.nan, covers))
    for method, results in held.items():
        table = np.reshape(results, (STUDIES, len(pairs), -1))
        estimated = np.isfinite(table).sum(axis=0)
        share = np.nansum(table, axis=0) / np.where(estimated >= ENOUGH, estimated, np.nan)
        yield {
            "method": method.__name__,
            "overall, lowest": np.nanmin(share[:, -1]),
            "highest": np.nanmax(share[:, -1]),
            "by group, lowest": np.nanmin(share[:, :-1]),
            "by group, highest": np.nanmax(share[:, :-1]),
            "not estimable, overall": 1 - estimated[:, -1].mean() / STUDIES,
            "by group": 1 - estimated[:, :-1].mean() / STUDIES,
        }


rows = []
with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as other:
    usual, wide = panel_study(folder), panel_study(other, menu=WIDE_MENU)
    waves, wide_waves = (prior_for(s).possible_waves(STUDIES, seed=1) for s in (usual, wide))
    steady, falling = np.zeros(usual.batches), np.linspace(0.2, 0, usual.batches)
    groups = {name: replace(group, cases=400) for name, group in usual.groups.items()}
    settings = {
        "an effect": (usual, waves, steady),
        "no effect": (usual, np.broadcast_to(waves[..., 2:3], waves.shape), steady),
        "drift": (usual, waves, falling),
        "a wide menu": (wide, wide_waves, steady),
        "a small study": (replace(usual, groups=groups, budget=3000), waves, steady),
    }
    for name, setting in settings.items():
        rows += [{"setting": name, **row} for row in coverage(*setting)]
show(rows)
