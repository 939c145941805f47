"""No entry passes a hard cap, or changes what a paid case was owed, unless the user has seen it."""

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from tests.helpers import campaign, day, frame, outcomes, run_weeks, study

HARD_CAP = {"amounts": [10], "contact_cost": 0, "overspend_risk": 0, "pay_late": False}


@pytest.fixture
def spent(cli):
    """All of a cap of 500 is paid, and ten more completes of the first batch came a day late."""
    running = campaign("study.db", **HARD_CAP, budget=500, batches=2)
    first = running.assign(day(0)).case_id
    running.record(outcomes(first[:10], on=7), day(8), up_to_date=True)
    running.record(outcomes(running.assign(day(8)).case_id, on=9), day(15), up_to_date=True)
    assert running.pay(day(15)).amount.sum() == 500
    return running


def test_a_blanket_yes_does_not_pass_a_hard_cap(cli, spent):
    before = Path("study.db").read_bytes()
    for options in ("", "--yes", "--yes --bill-up-to 599.99"):
        refusal = cli(f"field redate study.db 2 --on 2027-01-05 {options}", 2).err
        assert "could reach 600.00 USD, which is 100.00 past the hard cap of 500" in refusal
        assert "owed goes from 0 to 100 USD" in refusal
        assert "--bill-up-to 600 and --yes" in refusal
    assert Path("study.db").read_bytes() == before
    cli("field redate study.db 2 --on 2027-01-05 --yes --bill-up-to 600")
    assert "paid would come to 600.00" in cli("field pay study.db --out p.csv --yes", 2).err
    assert not Path("p.csv").exists()
    cli("field pay study.db --out p.csv --bill-up-to 600")
    assert spent.status().paid == 600


@pytest.mark.parametrize("options", ["", "--yes"])
def test_at_a_terminal_the_question_names_the_sum(cli, spent, monkeypatch, options):
    monkeypatch.setattr("bayesbandit.cli.asking.at_terminal", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert "600.00 USD" in cli(f"field redate study.db 2 --on 2027-01-05 {options}").err
    assert spent.status().owed == 100


@pytest.mark.parametrize(
    "step",
    [
        lambda running, late: running.correct(late, "complete", date=day(6), yes=True),
        lambda running, late: running.record(outcomes([late], on=6), day(15), yes=True),
        lambda running, late: running.undo(3, yes=True),
    ],
    ids=["correct", "record", "undo"],
)
def test_every_command_meets_the_same_gate(spent, step):
    late = spent.export_cases().query("outcome == 'complete' and completed == 0").case_id.iloc[0]
    with pytest.raises(bb.NeedsConfirmation, match=r"past the hard cap of 500.*bill_up_to="):
        step(spent, late)


def test_a_release_that_the_cap_no_longer_covers_is_asked_about(ledger):
    groups = {"all": {"target_share": 1, "cases": 20}}
    running = campaign(ledger, **HARD_CAP, budget=200, release=[0.5, 0.5], groups=groups)
    ids = running.assign(day(0)).case_id
    running.record(outcomes(ids[:5]), day(7), up_to_date=True)
    running.amend(budget=150)
    running.correct(ids[5], "complete", date=day(3))
    with pytest.raises(bb.NeedsConfirmation, match=r"could reach 160\.00"):
        running.assign(day(7), yes=True)
    assert len(running.assign(day(7), bill_up_to=160)) == 10


@pytest.mark.parametrize("household", [None, "home"])
@pytest.mark.parametrize("dearer", [{}, {"amounts": [10]}])
def test_rounding_a_part_release_never_passes_the_least_cap_accepted(tmp_path, household, dearer):
    groups = {
        "young": {"target_share": 0.5, "cases": 67},
        "old": {"target_share": 0.5, "cases": 130, **dearer},
    }
    keys = HARD_CAP | {"amounts": [5, 10], "release": [0.3, 0.3], "batches": 2, "budget": 1}
    design = study(**keys, groups=groups, household=household)
    people = frame(design).assign(home=lambda rows: rows.group + (rows.index // 3).astype(str))
    with pytest.raises(bb.InputError, match=r"Add [\d,]+ to") as refused:
        bb.Campaign.create(tmp_path / "short.db", design, people)
    least = 1 + int(re.search(r"Add ([\d,]+)", str(refused.value))[1].replace(",", ""))
    for seed in range(12):
        design = replace(design, budget=least, seed=seed)
        running = bb.Campaign.create(tmp_path / f"{seed}.db", design, people)
        assert 0.9 * least < run_weeks(running, 2, lambda _: 1).status().worst_case <= least


def test_a_release_of_whole_numbers_needs_no_money_for_rounding(ledger):
    running = campaign(ledger, **HARD_CAP, budget=2400, release=[0.3, 0.3], batches=2)
    assert run_weeks(running, 2, lambda _: 1).status().worst_case == 2400


def test_a_closing_cannot_be_moved_before_an_offer_or_an_offer_after_it(ledger):
    running = campaign(ledger, batches=1)
    running.assign(day(0))
    running.close(day(20))
    for entry, on in [(3, -1), (2, 21)]:
        with pytest.raises(bb.InputError, match="before its offers"):
            running.redate(entry, day(on), yes=True)


def test_completes_that_stop_counting_are_named_even_under_a_blanket_yes(ledger, caplog):
    running = campaign(ledger, amounts=[10], batches=1)
    ids = running.assign(day(0)).case_id
    running.record(outcomes(ids[:1], on=12), day(13), up_to_date=True)
    running.pay()
    running.record(outcomes(ids[1:3], on=[14, 2]), day(15), up_to_date=True)
    running.close(day(20))
    running.redate(6, day(10), yes=True)
    assert f"paid 10.00 USD are due 0.00 USD: {ids[0]}." in caplog.text
    assert f"the 10.00 USD for them is no longer owed: {ids[1]}." in caplog.text


def test_a_zone_that_is_set_late_moves_the_same_exports_days_either_way(ledger):
    keys = {"amounts": [5], "follow_up": {"amounts": [20]}, "release": [1], "batches": 2}
    running = campaign(ledger, **keys, budget=50_000, pay_late=False)
    ids = running.assign(day(0)).case_id.tolist()
    running.record(outcomes([]), day(7), up_to_date=True)
    running.assign(day(7))
    times = [f"{day(on)}T23:00-05:00" for on in (6, 13, 3)]
    export = pd.DataFrame({"case_id": ids[:3], "outcome": "complete", "date": times})
    running.record(export, day(15), up_to_date=True)
    running.correct(ids[2], "non-contact")
    assert running.pay().amount.tolist() == [5, 20]
    assert "Record your exports again" in running.amend(timezone="Europe/London")
    with pytest.raises(bb.NeedsConfirmation, match=r"paid 25\.00 USD are due 20\.00 USD"):
        running.record(export, day(15))
    running.record(export, day(15), yes=True)
    assert running.pay()[["case_id", "amount", "top_up"]].values.tolist() == [[ids[0], 15, 1]]
    assert running.status().unsettled.values.tolist() == [["overpaid", ids[1], 20]]
    assert np.sum(running.record(export, day(15)).changes.cases) == 0


def test_without_a_new_zone_the_next_days_complete_is_another_one(ledger):
    running = campaign(ledger, amounts=[5], pay_late=False, timezone="America/New_York")
    ids = running.assign(day(0)).case_id.tolist()[:3]
    running.correct(ids[0], "complete", date=day(6))
    running.record(outcomes(ids[1:2], on=6), day(7))
    running.record(outcomes(ids[2:]).assign(date=f"{day(6)}T17:00Z"), day(7))
    running.record(outcomes(ids).assign(date=f"{day(7)}T12:00-05:00"), day(8))
    assert running.pay().case_id.tolist() == ids
