"""Reminders in a ledger. All cases are made up."""

import re
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.field.forecasting import decision_inputs
from tests.helpers import MAILINGS, campaign, day, frame, outcomes, study, tight_prior

EVERYONE = MAILINGS | {"amounts": [5], "batches": 1, "release": [1], "budget": 5000}


@pytest.fixture
def running(ledger):
    running = campaign(ledger, **EVERYONE)
    running.assign(day(0))
    return running


def ids(*numbers):
    return [f"{number:06d}" for number in numbers]


def test_only_silent_cases_are_reminded_and_the_ledger_is_charged_once(running, caplog):
    said = ["complete", "refusal", "ineligible", "undeliverable", "partial", "non-contact"]
    running.record(outcomes(ids(*range(6)), said, on=1), day(3), up_to_date=True)
    running.withdraw(ids(6))
    assert running.remind(day(2)).empty
    before = running.status()
    assert before.next_reminder == day(3)
    assert "395 of 'postcard'" in before.reminder_note

    listed = running.remind(day(3))
    assert listed.case_id.tolist() == ids(4, 5, *range(7, 400))
    assert set(zip(listed.reminder, listed.amount, strict=True)) == {("postcard", 5)}
    running.record(outcomes(ids(9), on=3), day(4), up_to_date=True)
    assert running.remind(day(3)).equals(listed)
    assert "answered, opted out or been ruled out since: 000009" in caplog.text
    assert running.remind(day(4)).empty
    after = running.status()
    assert (after.paid - before.paid, after.next_reminder) == (395 * Decimal("0.50"), day(10))


def test_a_refusal_bars_reminders_even_beside_a_partial(running):
    running.record(outcomes(ids(0, 0), ["refusal", "partial"], on=1), day(3), up_to_date=True)
    assert ids(0)[0] not in set(running.remind(day(3)).case_id)


def test_a_missed_day_is_caught_up_with_the_latest_reminder_only(running, caplog):
    running.record(outcomes(ids(0), on=1), day(11), up_to_date=True)
    assert any(f"were due on {day(3)}" in text for text in running.status().warnings)
    assert running.remind(day(11)).reminder.value_counts().to_dict() == {"day 10": 399}
    assert "399 case(s) missed an earlier reminder" in caplog.text
    assert running.status().next_reminder is None


def test_nobody_is_reminded_of_an_offer_that_has_ended(running):
    assert running.remind(day(21)).empty
    running.record(outcomes(ids(0), on=1), day(21), up_to_date=True)
    status = running.status()
    assert status.finished
    assert (status.expected, status.worst_case) == (0, 45)


def test_quiet_days_before_a_late_reminder_do_not_count_as_days_after_it(running):
    running.record(outcomes(ids(0), on=1), day(8), up_to_date=True)
    assert decision_inputs(running._state())[1].age == [3]
    running.remind(day(8))
    running.record(outcomes(ids(1), on=9), day(10), up_to_date=True)
    assert decision_inputs(running._state())[1].age == [5]


def test_a_list_from_old_outcomes_is_warned_of_and_can_be_undone(running, caplog):
    running.remind(day(3))
    assert "No outcome of the last 3 days is recorded" in caplog.text
    assert decision_inputs(running._state())[0].mailings.export_lag == 3
    with pytest.raises(bb.NeedsConfirmation, match="none of these reminders has gone out"):
        running.undo()
    running.undo(yes=True)
    assert running.status().paid == 40
    running.record(outcomes(ids(0), on=1), day(3), up_to_date=True)
    assert len(running.remind(day(3))) == 399


def test_the_report_puts_each_complete_down_to_its_last_contact(ledger, tmp_path):
    keys = EVERYONE | {"batches": 4, "follow_up": {"amounts": [5], "contact_cost": 0.2}}
    running = campaign(ledger, **keys, policy="uniform")
    running.assign(day(0))
    for done, on, today in [(range(40), 2, 3), (range(40, 60), 3, 10)]:
        running.record(outcomes(ids(*done), on=on), day(today), up_to_date=True)
        running.remind(day(today))
    running.record(outcomes(ids(*range(60, 70)), on=12), day(21), up_to_date=True)
    again = running.assign(day(21)).case_id
    assert running.remind(day(24)).empty
    running.record(outcomes(again[:5], on=22), day(50), up_to_date=True)
    table = running.results().contacts
    assert table.contact.tolist() == ["invitation", "postcard", "day 10", "follow-up"]
    assert table.sent.tolist() == [400, 360, 340, len(again)]
    assert table.cost.tolist() == [40, 180, 680, len(again) * Decimal("0.2")]
    assert table.completes.tolist() == [40, 20, 10, 5]
    assert running.export_cases().reminders.value_counts().to_dict() == {2: 340, 0: 40, 1: 20}
    bb.report(running, tmp_path / "study.html")
    page = (tmp_path / "study.html").read_text(encoding="utf-8")
    assert "<td>postcard</td><td>3</td><td>360</td><td>180.00</td><td>20</td>" in page
    assert "2 reminders of the same offer: postcard on day 3, on day 10" in page


def test_an_offer_with_a_shorter_sequence_misses_the_dear_mailing(ledger):
    offers = {"all": {"promised": 5}, "cheap": {"promised": 5, "reminders": 1}}
    keys = EVERYONE | {"amounts": None, "payment": None, "offers": offers, "policy": "uniform"}
    running = campaign(ledger, **keys)
    made = running.assign(day(0))
    assert len(running.remind(day(3))) == 400
    assert running.remind(day(10)).case_id.tolist() == made.case_id[made.offer == "all"].tolist()


@pytest.mark.parametrize("payment", ["promised", "prepaid"])
def test_a_hard_cap_holds_if_everyone_completes_after_the_last_reminder(ledger, payment):
    keys = MAILINGS | {"overspend_risk": 0, "payment": payment, "fee_percent": 20}
    running, made, bill = campaign(ledger, **keys), pd.DataFrame(), 0.0
    for today in range(50):
        if len(made):
            done = made[made.done < today]
            running.record(outcomes(done.case_id, on=done.done), day(today), up_to_date=True)
        if today in (0, 7, 14, 21):
            made = pd.concat([made, running.assign(day(today)).assign(done=today + 11)])
        if today % 7 == 3:
            bill += sum(
                0.5 if name == "postcard" else 2 for name in running.remind(day(today)).reminder
            )
    bill += (0.1 + made.prepaid + 1.2 * made.promised).sum()
    status = running.status()
    assert float(status.paid + status.owed) == pytest.approx(bill)
    assert 900 < bill <= 1000


def test_a_list_that_would_break_the_budget_is_warned_of_before_it_goes_out(
    ledger, tmp_path, caplog
):
    prior = tight_prior(tmp_path, [[0.1]] * 2, [5], ["young", "old"], 200)
    running = campaign(ledger, **EVERYONE | {"budget": 1400, "prior": prior})
    running.assign(day(0))
    running.record(outcomes(ids(*range(20)), on=2), day(3), up_to_date=True)
    running.remind(day(3))
    assert "passing the budget" not in caplog.text
    running.record(outcomes(ids(*range(20, 150)), on=5), day(10), up_to_date=True)
    running.remind(day(10))
    assert "chance of passing the budget is now" in caplog.text


def test_a_fresh_export_in_the_lull_between_mailings_is_believed(ledger, caplog):
    keys = {"reminders": [{"day": 14, "cost": 0}], "response_window_days": 28}
    running = campaign(ledger, **EVERYONE | keys)
    running.assign(day(0))
    on = np.repeat(np.arange(2, 13), [14, 30, 25, 20, 16, 13, 11, 9, 8, 7, 7])
    running.record(outcomes(ids(*range(len(on))), on=on), day(14))
    assert "out of date" not in caplog.text


@pytest.mark.parametrize(("post_on_saturdays", "is_believed"), [(False, True), (True, False)])
def test_a_silent_weekend_is_believed_if_weekends_have_always_been(
    ledger, caplog, post_on_saturdays, is_believed
):
    running = campaign(ledger, **EVERYONE | {"reminders": []})
    running.assign(day(0))  # a Monday
    on = np.repeat([2, 3, 4, 5 if post_on_saturdays else 7, 7, 8, 9, 10, 11], 30)
    running.record(outcomes(ids(*range(len(on))), on=on), day(14))
    assert ("out of date" not in caplog.text) == is_believed


def test_a_study_that_does_not_say_holds_money_until_it_does(ledger):
    running = campaign(ledger, budget=600)
    made = running.assign(day(0))
    running.record(outcomes(made.case_id[::3], on=0), day(7), up_to_date=True)
    held = running.status()
    with pytest.raises(bb.InputError, match="no reminders"):
        running.remind(day(7))
    running.amend(reminders=[])
    freed = running.status()
    gain = float(re.search(r"would add about (\d+)", held.reminder_note)[1])
    assert 0.03 < gain / freed.projected_effective_n < 0.3
    assert freed.reminder_note is None


def test_reminders_declared_in_mid_field_hold_for_the_offers_that_are_out(cli):
    shutil.copy(Path(__file__).parents[2] / "stored/format_1/mid_field.db", "study.db")
    running = bb.Campaign.open("study.db")
    cases, today = running.export_cases(), running.status().as_of
    said = cli("field amend study.db --reminder '2=0.05 nudge' --yes --bill-up-to 99999").out
    assert "Reminders set to 'nudge' on day 2 at 0.05" in said
    cli(f"field remind study.db --on {today + pd.Timedelta(days=2)} --out list.csv")
    listed = pd.read_csv("list.csv", dtype=str).case_id
    assert len(listed)
    assert set(listed) <= set(cases.case_id[cases.completed == 0])
    running.amend(reminders=[])
    costs = running.results().costs.set_index("cost").total
    assert costs["reminders"] == len(listed) * Decimal("0.05")


def test_a_refusal_from_before_they_were_declared_bars_them(ledger):
    running = campaign(ledger, **EVERYONE | {"reminders": None})
    running.assign(day(0))
    running.record(outcomes(ids(0, 0), ["unsubscribed", "partial"], on=1), day(3), up_to_date=True)
    running.amend(reminders=MAILINGS["reminders"])
    assert running.remind(day(3)).case_id.tolist() == ids(*range(1, 400))


def test_a_reminder_that_is_moved_is_not_sent_again(running):
    running.remind(day(3))
    running.amend(reminders=[{"day": 4, "cost": 0.5, "name": "Postcard"}])
    assert running.remind(day(4)).empty
    with pytest.raises(bb.NeedsConfirmation, match="will also get day 5"):
        running.amend(reminders=[{"day": 5, "cost": 0.5}])


def test_reminders_that_the_user_sent_are_charged_for_those_silent_at_the_time(running):
    running.record(outcomes(ids(*range(50)), on=[2] * 10 + [4] * 40), day(21), up_to_date=True)
    with pytest.raises(bb.NeedsConfirmation, match="no list to send"):
        running.remind(day(3))
    assert len(running.remind(day(3), yes=True)) == 390


@pytest.mark.parametrize(
    ("keys", "doubt"),
    [
        ({"batches": 1}, "the offers made have a chance of"),
        ({"amounts": [2], "release": [0.25] * 4, "overspend_risk": 0}, "Add 340 to the budget"),
        ({"payment": "prepaid", "overspend_risk": None, "batches": 1}, "past the hard cap"),
    ],
)
def test_costs_that_the_budget_may_not_cover_are_asked_about(ledger, keys, doubt):
    running = campaign(ledger, **keys, budget=900, pay_late=False, reminders=[])
    running.assign(day(0))
    with pytest.raises(bb.NeedsConfirmation, match=doubt):
        running.amend(reminders=[{"day": 3, "cost": 1}])


def test_a_budget_can_be_lowered_together_with_the_reminders(ledger):
    running = campaign(ledger, **EVERYONE, overspend_risk=0)
    running.assign(day(0))
    running.amend(budget=2040, reminders=[])
    assert running.status().worst_case == 2040


def test_declaring_them_does_not_pass_a_hard_cap_unseen(ledger):
    running = campaign(ledger, amounts=[10], overspend_risk=0, pay_late=False, batches=1)
    running.assign(day(0))
    with pytest.raises(bb.NeedsConfirmation, match="past the hard cap"):
        running.amend(reminders=[{"day": 3, "cost": 1}], yes=True)


def test_a_list_takes_contacts_and_replaces_no_other_days(cli):
    design = study(**EVERYONE)
    people = frame(design).assign(email=lambda rows: rows.case_id + "@example.org")
    people.to_csv("frame.csv", index=False)
    bb.Campaign.create("study.db", design, people).assign(day(0))
    line = "field remind study.db --frame frame.csv --out list.csv --on"
    cli(f"{line} {day(3)} --dry-run")
    assert not Path("list.csv").exists()
    cli(f"{line} {day(3)}")
    cli(f"{line} {day(3)}")
    assert pd.read_csv("list.csv").email[0] == "000000@example.org"
    assert "another day's list" in cli(f"{line} {day(10)}", 2).err
    cli(f"field remind study.db --frame frame.csv --qualtrics --out q.csv --on {day(10)}")
    assert {"Email", "ExternalDataReference", "reminder"} < set(pd.read_csv("q.csv"))
