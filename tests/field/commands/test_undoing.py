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
    second = running.assign(on=day(7)).set_index("case_id")
    both = first.index.intersection(second.index)
    assert (first.offer[both] == second.offer[both]).all()
    counts = pd.concat(
        [each.groupby(["group", "offer"]).size() for each in (first, second)], axis=1
    )
    assert len(both) == counts.fillna(0).min(axis=1).sum()
    bb.report(running, tmp_path / "r.html")
    assert "1 assignment(s) were undone" in (tmp_path / "r.html").read_text(encoding="utf-8")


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
