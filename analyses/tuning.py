"""Which constants of the batch decision matter? Each is changed in turn, on the same studies.

python analyses/tuning.py [NAME ...]

A row gives the change in the effective sample, in points of the bound with known rates: the mean
over the studies that the constant can touch, and the worst. Beside it is the largest rise in the
share of studies overspent. The first row changes only the seed, and so shows the noise.
"""

import sys
import tempfile
from dataclasses import replace

import numpy as np
from common import (
    WIDE_MENU,
    mail,
    mail_with_reminder,
    panel_study,
    show,
    simulator_for,
    web,
    web_with_late_reminder,
)
from common import web_with_reminders as reminded
from scipy.special import expit, logit

import bayesbandit as bb
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.tuning import Tuning
from bayesbandit.priors.matching import prior_for

WAVES = 1000
# The kind of study that a change can touch, and the changes.
CHANGES = {
    "all": {
        "early_risk_share": 0.3,
        "cushion": 0.0,
        "last_batch_size": 1.0,
        "pilot_share": 1.0,
        "least_regret": 0.0001,
        "most_of_even": 0.25,
        "draws": 128,
        "draw_shrinkage": 1.0,
        "outlying_waves": (),
        "negligible_component": 1e-6,
    },
    "late": {
        "least_usable_share": 0.0,
        "unlike_forecast": 1.0,
        "medians": 24,
        "forgotten_after": 20.0,
        "weibull_shapes": (0.6, 1.0, 2.0),
        "surge_chances": (1.0, 0.0, 0.0),
        "straggler_share": 0.0,
        "ignored_start": 0.0,
        "postal_shapes": (),
        "large_reminder": 0.0,
        "day_roughness": 0.1,
        "odd_span_chance": 1e-6,
        "first_reminder_day": 1000,
        "equal_speed_prior_size": 1e9,
        "delay_scenarios": 8,
    },
    "cap": {"stranded_share": 1e9},
    "ucb": {"ucb_slices": 1},
    "many": {
        "many_groups": 1000,
        "draws_for_many_groups": 128,
        "warm_cell_sigmas": (0.2,),
        "cold_cell_sigmas": (0.35,),
    },
}


def reminded_weekly(days):
    return sum(share * web(days - 7 * week) for week, share in enumerate([0.5, 0.25, 0.15, 0.1]))


def studies(folder, other):
    """Each study's kinds, design, prior, waves and delays."""
    usual = panel_study(folder, batches=6, pay_late=True)
    closed, short = replace(usual, pay_late=False), replace(usual, batches=3)
    wide = panel_study(other, menu=WIDE_MENU, batches=6)
    prior, wide_prior = prior_for(usual), prior_for(wide)
    flat = prior_for(replace(usual, prior=None))
    rates, high = (
        prior.possible_waves(WAVES, 1),
        np.minimum(1.6 * prior.possible_waves(WAVES, 2), 0.95),
    )
    yield "late", replace(usual, reminders=[]), prior, rates, web
    yield "late", usual, prior, rates, reminded
    yield "late", replace(usual, response_window_days=35, reminders=[]), prior, rates, mail
    yield "late", short, prior, rates, mail_with_reminder
    yield "late", replace(short, reminders=[]), prior, high, mail
    yield "late", replace(short, reminders=[]), flat, rates, mail
    yield "late", short, prior, rates, web_with_late_reminder
    yield "late", replace(usual, batches=4), prior, rates, reminded_weekly
    yield "closed", closed, prior, rates / 2, web
    yield "closed", replace(closed, batches=3), prior, expit(logit(rates) + 1.2), web
    yield "closed", replace(closed, batches=4, budget=1500), prior, rates, web
    yield "closed", replace(closed, batches=2), prior, high, web
    yield "closed", closed, flat, rates, web
    yield "closed", wide, wide_prior, wide_prior.possible_waves(WAVES, 1), web
    yield "cap", replace(closed, overspend_risk=0, batches=4), prior, rates, web
    yield "ucb", replace(closed, policy="bayes-ucb"), prior, rates, web
    yield "ucb", replace(closed, policy="bayes-ucb"), flat, rates, web

    names = [f"g{n}" for n in range(24)]
    many = replace(closed, groups={name: {"target_share": 1 / 24, "cases": 188} for name in names})
    tables = [np.tile(table, (1, 8, 1)) for table in (prior.alpha, prior.beta)]
    thin = expit(
        logit(np.tile(rates, (1, 8, 1))) + np.random.default_rng(1).normal(0, 0.2, (24, 1))
    )
    rough = expit(logit(thin) + np.random.default_rng(2).normal(0, 0.7, thin.shape))
    warm = bb.Prior(names, prior.amounts, prior.weights, *tables, has_vague=True)
    for start in (warm, bb.Prior.flat(prior.amounts, names)):
        yield "many", many, start, thin[: WAVES // 4], web
        yield "many", many, start, rough[: WAVES // 4], web


def result(study, prior, waves, delays, seed=0, **change):
    simulator = replace(simulator_for(study, waves, delays), seed=seed)
    problem = Problem.from_study(study, prior, tuning=Tuning(**change))
    runs = simulator.run(problem, "")
    return np.mean(runs.effective_n / simulator.oracle(problem).effective_n), runs.overspent.mean()


def row(name, kind, change):
    gaps = [
        100 * np.subtract(result(*study, **change), default)
        for (its_kind, *study), default in zip(settings, defaults, strict=True)
        if kind in ("all", its_kind)
    ]
    sample, overspent = np.transpose(gaps)
    figures = {"mean": sample.mean(), "worst": sample.min(), "overspent": overspent.max()}
    return {"constant": name, "default": getattr(Tuning, name, ""), "to": change[name], **figures}


with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as other:
    settings = list(studies(folder, other))
defaults = [result(*study) for _, *study in settings]
changes = [("seed", "all", 1)]
changes += [(name, kind, to) for kind, some in CHANGES.items() for name, to in some.items()]
show(row(name, kind, {name: to}) for name, kind, to in changes if name in (sys.argv[1:] or [name]))
