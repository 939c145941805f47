"""Files that a release wrote, from simulated data. Never rewrite them: they must keep opening."""

import io
import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.field.ledger.accounts import held
from tests.helpers import day, outcomes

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


def test_a_priors_unknown_timing_becomes_a_stated_assumption(tmp_path):
    prior = bb.Prior.load(STORED / "prior.json")
    assert "did not record" in prior.assumptions[0]
    prior.save(tmp_path / "again.json")
    assert bb.Prior.load(tmp_path / "again.json").to_json() == prior.to_json()


def test_a_study_file_keeps_its_floor():
    design = bb.Study.load(STORED / "study.toml")
    assert (design.probability_floor, design.completion_fee) == (0.02, Decimal("0.25"))
    assert [offer.promised for offer in design.menu] == [0, Decimal("2.5"), 10]


@pytest.mark.parametrize(
    ("name", "paid", "owed"), [("mid_field", "248.00", "187.50"), ("closed_prepaid", "817.75", "0")]
)
def test_a_ledger_gives_what_its_own_release_gave_before_and_after_migrating(
    ledger, name, paid, owed
):
    running = bb.Campaign.open(shutil.copy(STORED / f"{name}.db", ledger))
    exported = pd.read_csv(STORED / f"{name}_cases.csv", dtype=str)

    def check():
        cases = io.StringIO(running.export_cases().to_csv(index=False))
        now = pd.read_csv(cases, dtype=str)[list(exported)]
        pd.testing.assert_frame_equal(now.drop(columns="weight"), exported.drop(columns="weight"))
        np.testing.assert_allclose(now.weight.astype(float), exported.weight.astype(float))
        status = running.status()
        assert (status.paid, status.owed) == (Decimal(paid), Decimal(owed))
        assert set(running.export_wave().race) == {"Black / African American", "White"}

    check()
    running.assign(on=day(0), dry_run=True)
    assert ledger.read_bytes() == (STORED / f"{name}.db").read_bytes()
    running.assign(on=day(0))
    with closing(sqlite3.connect(ledger)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (3,)
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []
    check()


def test_a_study_in_mid_field_carries_on(ledger):
    running = bb.Campaign.open(shutil.copy(STORED / "mid_field.db", ledger))
    before = running.export_cases()
    assert held(running._state()) == Decimal("10.25")
    assert len(running.results().amendments) == 2
    running.record(outcomes(["0004", "0057"], on=3), as_of=day(21), up_to_date=True)
    offers, payout = running.assign(on=day(21)), running.pay(on=day(21))
    assert len(offers)
    assert not offers.case_id.isin(before.case_id).any()
    assert offers.amount.max() <= 2.5
    assert offers.probability.min() >= 0.02
    assert (payout.payout.iloc[0], payout.amount.sum()) == (2, Decimal("197.50"))
    assert not payout.case_id.isin(running.payout(1).case_id).any()
