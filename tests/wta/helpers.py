"""Made-up waves whose truth is known, for the tests of fits."""

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesbandit as bb

SAMPLE = ["chain", "draw"]
PAY_COLUMNS = {"amount": "pay", "response": "y", "trials": "n"}
AMOUNT_COLUMNS = {"amount": "amount", "response": "done", "trials": "n"}
AMOUNTS = [0, 2, 5, 10, 20]


def known_rate(rows):
    effect = np.where(rows.who == "Māori", 1.5, 0.8) + 0.5 * (rows.when == "prepaid")
    level = np.where(rows.who == "Māori", -1.5, -0.7) - 0.04 * (rows.minutes - 10)
    return expit(level + effect * (1 - np.exp(-rows.pay / 6)))


def letter_rate(rows):
    """Money works only with a letter. Long surveys and the first year do worse."""
    lift = 0.8 * (rows.letter == "sent") * np.sqrt(rows.amount / 10)
    return expit(-1.4 + lift - 0.06 * (rows.minutes - 5) + 0.6 * (rows.year == 2))


def fitted(waves, *covariates):
    return bb.fit_wta(waves, **AMOUNT_COLUMNS, wave="year", covariates=covariates, seed=1)


def fit_counts(amounts, n, done, **options):
    return bb.fit_wta(
        pd.DataFrame({"amount": amounts, "n": n, "done": done}), **AMOUNT_COLUMNS, seed=1, **options
    )


def by_variable(model, point):
    start = model.initial_point()
    parts = np.split(point, np.cumsum([value.size for value in start.values()])[:-1])
    return {name: part.reshape(start[name].shape) for name, part in zip(start, parts, strict=True)}
