"""Importing outcomes, and correcting them."""

import pandas as pd
import pytest

import bayesbandit as bb
from tests.helpers import campaign, day, frame, outcomes, study


def test_repeats_and_old_exports_change_nothing(ledger):
    running = campaign(ledger)
    ids = running.assign(on=day(0)).case_id
    early = outcomes(ids[:2], "partial", on=1)
    running.record(early, as_of=day(2))
    later = pd.concat([early, outcomes(ids[:1], on=9), outcomes(ids[:1], on=3)])
    assert running.record(later, as_of=day(9)).changes.values.tolist() == [["complete", 1]]
    before = ledger.read_bytes()
    running.record(later, as_of=day(9))
    running.record(early, as_of=day(2))
    running.record(outcomes(ids[:1], "refusal", on=5), as_of=day(9))
    assert ledger.read_bytes() == before
    assert running.export_cases().date[0] == str(day(3))


def test_a_correction_outlasts_cumulative_exports(ledger):
    running = campaign(ledger, amounts=[10])
    ids = running.assign(on=day(0)).case_id
    running.record(outcomes(ids[:2]), as_of=day(2))
    running.correct(ids[0], "non-contact", reason="entered under the wrong id")
    running.record(outcomes(ids[:2]), as_of=day(3))
    assert running.status().owed == 10
    running.record(pd.concat([outcomes(ids[:2]), outcomes(ids[:1], on=4)]), as_of=day(5))
    assert running.status().owed == 20
    assert running.results().corrections.values.tolist() == [["complete", "non-contact", 1]]


def test_bad_rows_reject_the_import_unless_skipped(ledger):
    running = campaign(ledger)
    ids = running.assign(on=day(0)).case_id
    uninvited = sorted(set(frame(study()).case_id) - set(ids))[0]
    rows = pd.concat(
        [
            outcomes([ids[0], "nobody", uninvited, ids.iloc[-1].lstrip("0")]),
            outcomes(ids[1:2], on=-1),
            outcomes(ids[2:3], on=8),
        ]
    )
    before = ledger.read_bytes()
    named = r"(?s)row 2.*not a case.*row 3.*never.*row 4.*zeros.*row 5.*before.*row 6.*after"
    with pytest.raises(bb.InputError, match=named):
        running.record(rows, as_of=day(7))
    assert ledger.read_bytes() == before
    assert running.record(rows, as_of=day(7), skip_invalid=True, yes=True).skipped.row.tolist() == [
        2,
        3,
        4,
        5,
        6,
    ]
    assert running.status().groups.completes.sum() == 1


def test_a_screen_out_does_not_come_back_as_a_complete(ledger):
    running = campaign(ledger)
    ids = running.assign(on=day(0)).case_id[:1]
    running.record(outcomes(ids, "ineligible", on=2), as_of=day(3))
    with pytest.raises(bb.InputError, match="was ineligible in an earlier import"):
        running.record(outcomes(ids, on=2), as_of=day(7))


def test_another_studys_file_is_questioned_and_closes_no_window(running):
    ours = running.assign(on=day(7)).case_id[:5].tolist()
    rows = outcomes(ours + [f"other{n}" for n in range(20)], on=13)
    with pytest.raises(bb.InputError, match="this study's file") as refusal:
        running.record(rows, as_of=day(14))
    assert "skip" not in str(refusal.value)
    with pytest.raises(bb.NeedsConfirmation, match="Record the other 5"):
        running.record(rows, as_of=day(14), skip_invalid=True)
    running.record(rows, as_of=day(14), skip_invalid=True, yes=True)
    assert running.status().groups.open.sum() > 0
    assert running.status().as_of == day(7)


def test_a_few_bad_rows_can_still_be_skipped_without_ado(running):
    rows = outcomes([*running.assign(on=day(7)).case_id[:20], "test"], on=13)
    with pytest.raises(bb.InputError, match="skip_invalid=True"):
        running.record(rows, as_of=day(14))
    running.record(rows, as_of=day(14), skip_invalid=True)
    assert running.status().groups.open.sum() == 0


def test_lost_leading_zeros_are_named_as_the_cause(running):
    ids = running.assign(on=day(7)).case_id[:9].astype(int)
    with pytest.raises(bb.InputError, match="differ from the study's only by lost leading zeros"):
        running.record(outcomes(ids, on=8), as_of=day(14))
