"""Nobody who completed is forgotten: not after a correction, a skipped row or an undo."""

import os
from pathlib import Path

import pandas as pd
import pytest

import bayesbandit as bb
from tests.helpers import campaign, day, frame, outcomes, study

IDS = frame(study()).case_id.tolist()


@pytest.fixture
def running(cli):
    """Half of the cases have been promised 10."""
    return started(release=[0.5, 0.5])


def started(**changes):
    running = campaign("study.db", amounts=[10], budget=50_000, **changes)
    running.assign(day(0))
    return running


@pytest.fixture
def ids(running):
    return running.export_cases().case_id.tolist()


def record(running, rows, as_of, **options):
    return running.record(rows, day(as_of), up_to_date=True, **options)


def owed(running):
    return running.pay(dry_run=True).case_id.tolist()


@pytest.mark.parametrize("on", [7, 4])
def test_a_complete_first_seen_after_a_correction_is_owed(running, ids, on):
    record(running, outcomes(ids[:1], "refusal", on=2), 7)
    running.correct(ids[0], "non-contact")
    record(running, pd.concat([outcomes(ids[:1], "refusal", on=2), outcomes(ids[:1], on=on)]), 9)
    assert owed(running) == ids[:1]


def test_an_import_dated_in_the_future_leaves_no_trap_in_a_correction(running, ids):
    record(running, outcomes(ids[:1], on=2), 40)
    running.correct(ids[0], "non-contact")
    running.redate(3, day(4), yes=True)
    record(running, outcomes(ids[:1] * 2, on=[2, 9]), 10)
    assert owed(running) == ids[:1]


def test_a_correction_overrules_every_row_that_had_been_seen(running, ids):
    rows = pd.concat([outcomes(ids[:1] * 2, on=[2, 3]), outcomes(ids[:1], "partial", on=1)])
    record(running, rows[::2], 7)
    record(running, rows, 7)
    running.correct(ids[0], "non-contact")
    assert record(running, rows, 14).changes.empty


def test_a_skipped_complete_is_named_until_it_is_settled(cli, running, ids):
    rows = outcomes([*ids[:20], "typo"], on=2)
    rows.loc[:1, "date"] = None
    record(running, rows, 7, skip_invalid=True)
    for line in ("status study.db", "pay study.db --out p.csv", "close study.db --yes"):
        said = cli(f"field {line}").err
        assert f"2 skipped complete(s), promised 20.00 USD, are still unrecorded: {ids[0]}," in said
        assert "nobody is paid for them: typo." in said
    cli("report study.db --out report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "2 skipped complete(s)" in page
    assert "1 id(s) of skipped completes" in page
    assert not any(name in page for name in ("typo", f": {ids[0]}"))

    running.correct(ids[0], "non-contact")
    record(running, outcomes(ids[30:31], on=5), 8)  # another file says nothing of them
    assert running.status().unsettled.case_id.tolist() == [ids[1], "typo"]
    record(running, rows.assign(date=[None, *[day(2)] * 20])[:20], 8, skip_invalid=True)
    assert running.status().unsettled.empty


def test_a_complete_that_is_skipped_after_a_correction_is_held_too(running, ids):
    running.correct(ids[0], "non-contact")
    record(running, outcomes(ids[:9], on=[-3, *[2] * 8]), 7, skip_invalid=True)
    assert running.status().unsettled.values.tolist() == [["skipped", ids[0], 10]]


def test_a_bare_pay_is_refused_and_only_a_dash_pays_to_the_screen(cli, running, ids):
    record(running, outcomes(ids[:3]), 7)
    assert "--out - for standard output" in cli("field pay study.db", 2).err
    assert ids[0] in cli("field pay study.db --dry-run").out
    assert running.status().owed == 30
    assert cli("field pay study.db --out - --format csv").out.count("\n") == 4
    assert running.status().owed == 0
    assert os.listdir() == ["study.db"]  # noqa: PTH208


def test_looking_at_a_payout_that_reached_no_file_does_not_deliver_it(cli, running, ids):
    def broken(_):
        raise BrokenPipeError

    record(running, outcomes(ids[:3]), 7)
    with pytest.raises(BrokenPipeError):
        running.pay(out=broken)
    assert ids[0] in cli("field pay study.db --again 1").out
    assert running.status().payouts.delivered.tolist() == [False]
    cli("field undo study.db --yes")  # no money can have gone out
    assert not any("undone" in warning for warning in running.status().warnings)


def test_a_delivered_payout_is_undone_only_by_name_and_stays_in_sight(cli, running, ids):
    outcomes(ids[:3]).to_csv("done.csv", index=False)
    line = "field record study.db done.csv --as-of 2027-01-11 --up-to-date"
    cli(line)
    cli("field pay study.db --out first.csv")
    assert "makes no entry" in cli(line).err
    refusal = cli("field undo study.db --yes", 2).err
    assert "Payout 1: 30 USD to 3 cases. It was written to first.csv" in refusal
    assert running.status().owed == 0
    cli("field undo study.db 4 --yes")
    for line in ("pay study.db --out second.csv", "status study.db"):
        assert "undone after it had been written to first.csv" in cli(f"field {line}").err


def test_an_earlier_import_is_undone_alone(cli, running, ids):
    waiting, good = sorted(set(IDS) - set(ids)), outcomes(ids[:3], on=2)
    record(running, pd.concat([good[:2], outcomes(ids[10:20], on=2)]), 3)
    running.correct(ids[0], "non-contact", reason="a bot")
    running.withdraw(waiting[:3])
    record(running, good, 7)
    assert running.log().cases.tolist()[3:5] == [ids[0], ", ".join(waiting[:3])]

    assert "11 complete(s) no longer count" in cli("field undo study.db 3", 2).err
    cli("field undo study.db 3 --yes")
    # The later import had not stored the true complete that the undone one held.
    assert running.status().groups.open.sum() == len(ids) - 1
    assert "up to that of 2027-01-11" in cli("field status study.db").err
    record(running, good[:1], 3)  # the undone file, mended, does not make up for the later one
    with pytest.raises(bb.NeedsConfirmation, match="up to that of 2027-01-11"):
        running.assign(day(7))
    record(running, good, 7)
    assert (owed(running), running.status().groups.open.sum()) == (ids[1:3], 0)
    assert set(running.assign(day(7)).case_id) == set(waiting[3:])


def test_a_plain_undo_stops_at_an_opt_out(cli, running, ids):
    waiting = sorted(set(IDS) - set(ids))
    running.withdraw(waiting[:2])
    assert f"further offers: {waiting[0]}, {waiting[1]}" in cli("field undo study.db --yes", 2).err
    cli("field undo study.db 2 --yes")
    assert running.status().groups.withdrawn.sum() == 2
    assert "could get offers again" in cli("field undo study.db 3 --yes").out
    assert running.status().groups.withdrawn.sum() == 0


def test_an_entry_that_later_ones_rest_on_stands(running, ids):
    running.amend(frame=pd.DataFrame({"case_id": ["x"], "group": "old"}))
    running.withdraw("x")
    for entry, reason in [(3, "since opted out"), (2, "undo those first: 3"), (1, "no change")]:
        with pytest.raises(bb.InputError, match=reason):
            running.undo(entry, yes=True)


def test_an_opt_out_outlasts_the_import_that_first_told_of_it(cli):
    running = started(release=[1], batches=2, follow_up={"amounts": [20]})
    record(running, outcomes(IDS[:3], "refusal"), 2)
    with pytest.raises(bb.InputError, match="stands unless you name it"):
        running.undo(yes=True)
    running.withdraw(IDS[0])
    running.correct(IDS[1], "refusal")
    assert f"could get offers again: {IDS[2]}." in running.undo(3, yes=True)
    record(running, outcomes([]), 7)
    assert set(IDS) - set(running.assign(day(7)).case_id) == set(IDS[:2])


def test_a_later_import_keeps_the_refusals_that_an_undone_one_had_too(cli):
    running = started(release=[1], batches=2, follow_up={"amounts": [20]})
    record(running, outcomes(IDS[:9], "refusal"), 2)
    record(running, outcomes(IDS[:2], "refusal"), 5)
    running.undo(3, yes=True)
    record(running, outcomes([]), 7)
    assert set(IDS) - set(running.assign(day(7)).case_id) == set(IDS[:2])


def test_a_complete_that_an_undone_correction_had_voided_is_named(running, ids):
    running.correct(ids[0], "ineligible")
    record(running, outcomes(ids[:2], on=2), 7)
    assert running.status().unsettled.empty
    running.undo(3, yes=True)
    assert running.status().unsettled.values.tolist() == [["skipped", ids[0], 10]]
    record(running, outcomes(ids[:2], on=2), 7)
    assert owed(running) == ids[:2]


def test_a_correction_overrules_what_an_undone_import_had_shown(running, ids):
    for as_of in (3, 7):
        record(running, outcomes(ids[:2], on=2), as_of)
    running.undo(3, yes=True)
    running.correct(ids[0], "other")
    record(running, outcomes(ids[:2], on=2), 7)
    assert owed(running) == ids[1:2]


def test_corrections_of_undated_rows_outlast_a_redated_batch(running, ids):
    rows = outcomes(ids[:9], ["ineligible", *["complete"] * 8], on=3)
    rows.loc[:1, "date"] = None
    record(running, rows, 7, skip_invalid=True)
    for case in ids[:2]:
        running.correct(case, "non-contact")
    running.redate(2, day(1), yes=True)
    assert record(running, rows, 8, skip_invalid=True).changes.empty
    assert running.status().unsettled.empty


def test_an_unknown_id_that_came_alone_waits_for_its_own_file(running, ids):
    record(running, outcomes(["typo"], on=2), 3, skip_invalid=True, yes=True)
    record(running, outcomes(ids[:3], on=4), 5)
    assert running.status().unsettled.case_id.tolist() == ["typo"]
    record(running, outcomes(ids[3:4], on=2), 3)
    assert running.status().unsettled.empty


def test_a_payout_that_reached_no_file_need_not_pay_a_case_voided_since(running, ids):
    def broken(_):
        raise BrokenPipeError

    record(running, outcomes(ids[:3]), 7)
    with pytest.raises(BrokenPipeError):
        running.pay(out=broken)
    running.correct(ids[0], "ineligible", yes=True)
    with pytest.raises(bb.NeedsConfirmation, match=rf"due less: {ids[0]}.*undo\(4\)"):
        running.pay()
    running.undo(4, yes=True)
    assert running.pay().case_id.tolist() == ids[1:3]
