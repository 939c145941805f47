"""Files that a release wrote, from simulated data. Never rewrite them: they must keep opening."""

import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np

import bayesbandit as bb
from tests.helpers import day

STORED = Path(__file__).parent / "format_1"


def test_a_fit():
    fit = bb.load_fit(STORED / "fit.nc")
    assert fit.groups == ["Māori", "other"]
    assert fit.hash == bb.Prior.load(STORED / "prior.json").fit_hash
    means = fit.curve().mean(["chain", "draw"])
    np.testing.assert_allclose(means, [[0.167405, 0.344221], [0.284507, 0.451376]], atol=1e-6)


def test_a_prior():
    prior = bb.Prior.load(STORED / "prior.json")
    assert (prior.currency, prior.tested, prior.forecast.shape) == ("USD", (0, 10), (80, 2, 2))
    np.testing.assert_allclose(prior.mean, [[0.183878, 0.362043], [0.306159, 0.464908]], atol=1e-6)


def test_a_ledger_and_the_study_file_in_it(ledger):
    running = bb.Campaign.open(shutil.copy(STORED / "study.db", ledger))
    status = running.status()
    assert (status.budget, status.paid, status.owed) == (1200, Decimal("125.20"), 30)
    assert status.groups.completes.tolist() == [8, 7]
    assert (len(running.export_cases()), len(running.payout(1))) == (52, 12)
    assert running.results().corrections.cases.sum() == 1
    assert running.assign(on=day(21)).batch.tolist() == [4] * 8
