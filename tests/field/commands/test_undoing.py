"""Taking an entry back, and mending its date."""

import io
import shutil
from pathlib import Path

import pandas as pd
import pytest

import bayesbandit as bb
from tests.helpers import day, frame, outcomes, run_weeks, study

STEPS = {
    "assignment": lambda running: running.assign(on=day(7)),
    "import": lambda running: running.record(
        outcomes(running.export_cases().case_id, on=3), day(40)
    ),
    "amendment": lambda running: running.amend(
        budget=2000, withdraw=[10], frame=pd.DataFrame({"case_id": ["x", "y"], "group": "old"})
    ),
    "payout": lambda running: running.pay(),
    "closing": lambda running: running.close(day(7), yes=True),
    "correction": lambda running: running.correct(
        running.export_cases().query("completed == 1").case_id.iloc[0], "refusal"
    ),
    "withdrawal": lambda running: running.withdraw(
        sorted(set(frame(study()).case_id) - set(running.export_cases().case_id))[:50]
    ),
}


@pytest.mark.parametrize("kind", STEPS)
def test_undo_restores_everything_and_the_step_can_be_made_again(cli, running, kind):
    def picture():
        return (
            repr(running.status()).split("\n\nPayout 1")[0],  # an undone one stays in sight
            running.export_cases().to_csv(),
            running.assign(day(9), dry_run=True, yes=True).to_csv(),
        )

    before = picture()
    STEPS[kind](running)
    assert repr(running.status()) != before[0]
    named = 4 if kind in ("payout", "withdrawal") else ""
    assert f"the {kind}" in cli(f"field undo study.db {named} --yes").out
    assert picture() == before
    log = pd.read_csv(io.StringIO(cli("field log study.db --format csv").out))
    assert log[["kind", "undone"]].values.tolist()[-2:] == [[kind, True], ["undo", False]]
    undone = repr(running.status())
    STEPS[kind](running)
    assert repr(running.status()) != undone


def test_undo_goes_back_step_by_step_and_asks_what_has_gone_out(running):
    running.pay()
    for entry, question in [(4, "none of this money"), (None, "Undo it"), (None, "these offers")]:
        with pytest.raises(bb.NeedsConfirmation, match=question):
            running.undo(entry)
        running.undo(entry, yes=True)
    with pytest.raises(bb.InputError, match="nothing to undo"):
        running.undo(yes=True)
    with pytest.raises(bb.InputError, match="Payout 1 was undone"):
        running.payout(1)
    assert run_weeks(running, 1).pay().payout.iloc[0] == 2


def test_a_batch_with_the_wrong_year_comes_back_the_same_under_the_right_one(running):
    sent = running.assign(on="2028-01-11", yes=True)
    running.undo(yes=True)
    pd.testing.assert_frame_equal(running.assign(on="2027-01-11"), sent)
    assert running.record(outcomes(sent.case_id[:3], on=8), as_of=day(9)).changes.cases.sum() == 3


@pytest.mark.parametrize(
    "change",
    [{"budget": 990}, {"batches": 5}, {"frame": pd.DataFrame({"case_id": ["x"], "group": "old"})}],
)
def test_undoing_and_changing_something_is_no_way_to_redraw(running, tmp_path, change):
    first = running.assign(on=day(7)).set_index("case_id")
    running.undo(yes=True)
    running.amend(**change)
    second = running.assign(on=day(7)).set_index("case_id").drop(index="x", errors="ignore")
    both = first.index.intersection(second.index)
    assert (first.offer[both] == second.offer[both]).all()
    counts = pd.concat(
        [each.groupby(["group", "offer"]).size() for each in (first, second)], axis=1
    )
    assert len(both) == counts.fillna(0).min(axis=1).sum()
    bb.report(running, tmp_path / "r.html")
    assert "1 assignment(s) were undone" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("household", [None, "home"])
def test_cases_added_after_an_undone_draw_have_the_logged_chance(ledger, household):
    def cases(prefix):
        homes = [f"{prefix}{n // 2}" for n in range(400)]
        return pd.DataFrame({"case_id": [f"{prefix}{n}" for n in range(400)], "home": homes})

    keys = {"amounts": [5], "payment": "prepaid", "contact_cost": 0, "batches": 1, "groups": {}}
    running = bb.Campaign.create(ledger, study(**keys, household=household), cases("old"))
    first = running.assign(on=day(0)).case_id
    running.undo(yes=True)
    running.amend(frame=cases("new"))
    second = running.assign(on=day(0)).case_id
    is_new = second.str.startswith("new")
    assert 0.35 < is_new.mean() < 0.65
    assert second[~is_new].isin(first).all()


def test_cases_that_became_ready_after_an_undone_draw_get_their_share_of_follow_ups(ledger):
    keys = {"amounts": [0], "contact_cost": 0, "release": [0.5, 0.5], "batches": 3, "budget": 400}
    keys |= {"overspend_risk": 0, "pay_late": False, "follow_up": {"amounts": [4]}}
    running = bb.Campaign.create(ledger, design := study(**keys), frame(design))
    early = running.assign(on=day(0)).case_id
    running.record(outcomes(early[:10], on=5), as_of=day(6), up_to_date=True)
    late = running.assign(on=day(6), yes=True).case_id
    running.record(outcomes(late[:10], on=8), as_of=day(10), up_to_date=True)
    assert running.assign(on=day(14)).case_id.isin(early).all()
    running.undo(yes=True)
    running.record(outcomes(late[:10], on=8), as_of=day(14), up_to_date=True)
    assert 0.35 < running.assign(on=day(14)).case_id.isin(late).mean() < 0.65


def test_the_last_step_of_a_released_ledger_can_be_undone(ledger):
    stored = Path(__file__).parents[2] / "stored/format_1"
    running = bb.Campaign.open(shutil.copy(stored / "closed_prepaid.db", ledger))
    assert running.log().kind.tolist() == ["creation", "import date", "closing"]
    for _ in range(2):
        running.undo(yes=True)
    status = running.status()
    assert (status.closed_on, status.as_of, status.groups.completes.sum()) == (None, day(7), 91)

    running = bb.Campaign.open(shutil.copy(stored / "mid_field.db", ledger))
    assert running.log().kind.tolist() == ["creation", "assignment"]
    last = running.assign(on=day(14))
    running.undo(yes=True)
    assert len(running.export_cases()) == 204 - len(last)


def test_a_wrong_date_is_mended_after_a_payout_without_touching_offers_or_money(cli, running):
    sent = running.assign(on="2027-02-11")
    paid, answers = running.pay(), outcomes(sent.case_id[:9], on=8)
    with pytest.raises(bb.InputError, match="a batch has the wrong date"):
        running.record(answers, as_of=day(9))
    assert "from 2027-02-11 to 2027-01-11" in cli("field redate study.db 4 --on 2027-01-11", 2).err
    assert "out of order" in cli("field redate study.db 4 --on 2027-01-04 --yes", 2).err
    cli("field redate study.db 4 --on 2027-01-11 --yes")
    pd.testing.assert_frame_equal(running.assign(on=day(7)), sent)
    running.record(answers, as_of=day(9))
    assert not running.pay().case_id.isin(paid.case_id).any()
    assert "dated before" in cli("field redate study.db 4 --on 2027-01-13 --yes", 2).err
    assert "not an assignment" in cli("field redate study.db 5 --on 2027-01-13 --yes", 2).err


def test_an_import_dated_in_the_future_gives_its_windows_back(running):
    ids = running.assign(on=day(7)).case_id
    running.record(outcomes(ids[:9], on=8), as_of=day(40), up_to_date=True)
    running.pay()
    assert running.status().groups.open.sum() == 0
    running.redate(5, day(9), yes=True)
    status = running.status()
    assert (status.groups.open.sum(), status.as_of, status.owed) == (len(ids) - 9, day(9), 0)
