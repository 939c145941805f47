"""Files in format 2, from a simulated study. Never rewrite them: they must keep opening."""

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
from tests.helpers import campaign, day, outcomes

STORED = Path(__file__).parent / "format_2"


def test_a_fit_with_two_parts_and_follow_ups():
    fit = bb.load_fit(STORED / "fit.nc")
    assert (fit.cells.has_two_parts, fit.cells.has_follow_ups) == (True, True)
    assert fit.hash == bb.Prior.load(STORED / "prior.json").fit_hash
    means = fit.curve([0, 5]).mean(["chain", "draw"])
    np.testing.assert_allclose(means, [[0.311221, 0.492604], [0.21229, 0.409586]], atol=1e-6)
    assert not fit.diagnostics().ok  # it has few draws, to keep the file small


def test_a_prior_and_its_study_file():
    prior, design = bb.Prior.load(STORED / "prior.json"), bb.Study.load(STORED / "study.toml")
    assert prior.offers == list(design.all_offers)
    np.testing.assert_allclose(
        prior.mean[0, :4], [0.324704, 0.495814, 0.554224, 0.41902], atol=1e-6
    )
    assert (design.release, design.household) == ((0.4, 0.6), "home")
    assert design.margins["age"] == {"young": 0.45, "old": 0.55}


def test_a_ledger_in_mid_field_carries_on(ledger):
    running = bb.Campaign.open(shutil.copy(STORED / "study.db", ledger))
    status = running.status()
    assert (status.budget, status.paid, status.owed) == (800, Decimal("244.50"), 160)
    assert running.log().undone.tolist() == [False] * 6 + [True, False, False]
    then = pd.read_csv(STORED / "cases.csv")
    now = pd.read_csv(io.StringIO(running.export_cases().to_csv(index=False)))
    pd.testing.assert_frame_equal(now[list(then)], then, check_dtype=False)

    assert set(running.assign(on=day(14)).attempt) == {2}
    payout = running.pay(on=day(14))
    assert (payout.payout.iloc[0], payout.amount.sum()) == (2, 160)


def test_corrections_still_void_what_they_knew_and_nothing_later(ledger):
    """Four cases were corrected after an export of day 7, which held these completes."""
    running = bb.Campaign.open(shutil.copy(STORED / "corrected.db", ledger))
    ids = running.export_cases().case_id
    known = outcomes(ids[[0, 0, 1, 2]], on=[2, 3, 2, 7])
    running.record(pd.concat([known, outcomes(ids[[1, 3]], on=[8, 4])]), day(8), up_to_date=True)
    assert running.pay(day(8)).case_id.tolist() == ids[[1, 3]].tolist()


def test_a_migrated_ledger_is_laid_out_like_a_new_one(tmp_path, ledger):
    def layout(path):
        with closing(sqlite3.connect(path)) as database:
            return {
                name: text
                if kind != "table"
                else list(database.execute(f"PRAGMA table_info({name})"))
                for kind, name, text in database.execute(
                    "SELECT type, name, sql FROM sqlite_schema"
                )
            }

    running = bb.Campaign.open(shutil.copy(STORED / "study.db", ledger))
    running.status()
    assert ledger.read_bytes() == (STORED / "study.db").read_bytes()
    running.pay(day(14))
    assert layout(ledger) == layout(campaign(tmp_path / "new.db").path)


def test_a_shortfall_that_may_have_been_settled_by_hand_is_asked_about(ledger):
    running = bb.Campaign.open(shutil.copy(STORED / "underpaid.db", ledger))
    assert running.status().unsettled.values.tolist() == [["underpaid", "000000", 8]]
    with pytest.raises(bb.NeedsConfirmation, match="earlier release paid too little: 000000"):
        running.pay(day(14))
    assert running.pay(day(14), yes=True).amount.tolist() == [8]


def test_times_that_were_read_without_a_zone_move_when_read_in_one(ledger):
    running = bb.Campaign.open(shutil.copy(STORED / "underpaid.db", ledger))
    export = outcomes(["000001"]).assign(date=f"{day(6)}T23:00-05:00")
    running.record(export, day(14), up_to_date=True, yes=True)
    assert running.export_cases().date[1] == str(day(7))
