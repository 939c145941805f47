"""Fits and models that several test files share."""

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.wta.model.design import lay_out_model
from bayesbandit.wta.model.model import build_model
from bayesbandit.wta.sampler.reparameterisation import SamplerData
from tests.wta.helpers import AMOUNTS, PAY_COLUMNS, fitted, known_rate, letter_rate


@pytest.fixture(scope="session")
def known():
    levels = {
        "who": ["Māori", "other"],
        "pay": AMOUNTS,
        "when": ["prepaid", "promised"],
        "minutes": [5, 10, 20],
    }
    rows = (
        pd.MultiIndex.from_product(levels.values(), names=levels)
        .to_frame(index=False)
        .assign(n=600)
    )
    rows["y"] = np.random.default_rng(1).binomial(600, known_rate(rows))
    data = rows.assign(when=rows.when.where(rows.pay > 0))
    return bb.fit_wta(
        data, **PAY_COLUMNS, groups=["who"], timing="when", covariates=["minutes"], seed=1
    )


@pytest.fixture(scope="session")
def waves():
    levels = {
        "year": [1, 2],
        "letter": ["sent", "none"],
        "minutes": [5, 10],
        "amount": [0, 5, 10],
        "coin": ["heads", "tails"],
    }
    rows = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    rows = rows.query("amount != 5 or (year == 2 and letter == 'sent')").assign(n=900)
    return rows.assign(done=np.random.default_rng(1).binomial(rows.n, letter_rate(rows)))


@pytest.fixture(scope="session")
def letters(waves):
    return fitted(waves, "letter", "minutes")


@pytest.fixture(scope="session", params=[None, "gift"], ids=["one part", "two parts"])
def case(request):
    levels = {
        "who": ["a", "b"],
        "year": [1, 2],
        "pay": [0, 3, 10],
        "gift": [0, 2],
        "minutes": [5, 9],
    }
    rows = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    cells = bb.read_waves(
        rows.assign(n=30, y=np.random.default_rng(1).integers(3, 20, len(rows))),
        amount="pay",
        prepaid=request.param,
        response="y",
        trials="n",
        groups=["who"],
        wave="year",
        covariates=["minutes"],
    )
    data = SamplerData.from_model(lay_out_model(cells, bb.ModelPriors()))
    return cells, data, build_model(data)
