"""Offers, holds and outcomes, one arrival at a time."""

import sqlite3
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesbandit as bb
from tests import helpers
from tests.arrivals import OLD, YOUNG, at, campaign, run, statuses


def test_an_offer_holds_its_money_until_its_outcome_or_expiry(tens, ledger):
    running = tens(ledger)
    assert statuses(running, "abcd", 0) == ["offered"] * 3 + ["full"]
    assert (running.status().held, running.status().worst_case) == (30, 30)
    running.finish("a", "partial", at=at(1))  # still under way
    assert statuses(running, "e", 2) == ["full"]
    running.finish("a", "refusal", at=at(3))
    running.finish("a", "refusal", at=at(3))  # a repeat frees nobody else's
    running.finish("b", at=at(4))
    assert statuses(running, "fg", 5) == ["offered", "full"]
    assert statuses(running, "hi", 61) == ["offered", "full"]  # only c's hold has ended
    assert (running.status().owed, running.status().held) == (10, 20)


def test_a_stored_id_always_gets_the_same_answer(ledger):
    running = campaign(ledger, budget=20)
    first = [running.offer(f"r{n}", OLD, at=at(n)) for n in range(40)]
    assert {answer.status for answer in first} == {"offered", "full"}
    running.pause()
    running.close()
    again = [bb.Campaign.open(ledger).offer(f" r{n}", {"age": "neither"}) for n in range(40)]
    assert again == first
    assert running.status().arrivals == 40


def test_a_complete_reported_after_its_hold_is_owed_only_where_money_is_free(tens, ledger):
    running = tens(ledger)
    statuses(running, "abc", 0)
    assert statuses(running, "de", 70) == ["offered"] * 2
    assert [running.finish(case, at=at(30)) for case in "ab"] == [True, False]
    assert not running.finish("c", at=at(61))
    assert running.finish("d", at=at(75)) and running.finish("e", at=at(75))
    status = running.status()
    assert (status.owed, status.unsettled.to_numpy().tolist()) == (30, [["unfunded", "b", 10]])
    assert any("1 complete(s) came too late" in warning for warning in status.warnings)

    with pytest.raises(bb.NeedsConfirmation, match="past the hard cap"):
        running.correct("b", "complete", date=at(30).date(), yes=True)
    running.correct("b", "complete", date=at(30).date(), bill_up_to=40)
    assert sorted(running.pay(bill_up_to=40).case_id) == list("abde")


def test_with_pay_late_a_late_complete_is_owed_where_money_is_free(tens, ledger):
    running = tens(ledger, pay_late=True)
    statuses(running, "ab", 0)
    statuses(running, "cd", 70)
    assert [running.finish(case, at=at(80)) for case in "ab"] == [True, False]


def test_a_rejection_frees_its_money_and_stands(tens, ledger):
    running = tens(ledger)
    statuses(running, "abc", 0)
    assert running.finish("a", at=at(1)) and running.finish("b", at=at(1))
    assert not running.finish("a", "rejected", at=at(2))
    assert not running.finish("a", at=at(1))  # a retry of the first report
    assert statuses(running, "de", 3) == ["offered", "full"]
    running.pay()
    with pytest.raises(bb.InputError, match="has been paid"):
        running.finish("b", "rejected")


def test_rejected_completes_teach_nothing(ledger):
    running = campaign(ledger, budget=3000)
    made = run(running, 100, rate=lambda *_: 1)
    learned = running.results().beliefs.mean_posterior
    for case in made.case_id[made.won]:
        running.finish(case, "rejected", at=at(2800))
    assert learned.max() > 0.9
    assert running.results().beliefs.mean_posterior.tolist() == pytest.approx([0.5] * 6)


def test_an_open_offer_is_no_failure(ledger):
    running = campaign(ledger, budget=3000)
    for number in range(60):
        running.offer(number, OLD, at=at(0))
    assert running.results().beliefs.mean_posterior.tolist() == pytest.approx([0.5] * 6)
    running.offer("later", OLD, at=at(61))
    assert running.results().beliefs.query("group == 'old'").mean_posterior.min() < 0.1


def test_it_closes_for_good_when_the_money_or_the_days_run_out(tens, ledger, tmp_path):
    running = tens(ledger)
    for case in "abc":
        running.offer(case, at=at(0))
        running.finish(case, at=at(1))
    assert statuses(running, "d", 2) == ["closed"]
    running.finish("a", "rejected")
    assert statuses(running, "d", 3) == ["closed"]
    assert (running.status().visits, running.status().recruiting) == (2, "closed")
    running.resume()
    assert statuses(running, "d", 4) == ["offered"]

    running = tens(tmp_path / "other.db", days=1)
    assert [statuses(running, [n], n)[0] for n in (0, 1441, 5)] == ["offered", "closed", "closed"]
    with pytest.raises(bb.InputError, match="days are over"):
        running.resume(at=at(1441))
    assert "resume" in running.amend(days=2)
    running.resume()
    assert statuses(running, "z", 1500) == ["offered"]


def test_every_click_is_charged_within_the_cap(ledger):
    running = campaign(ledger, contact_cost=0.5, budget=200, expected=2000)
    made, status = run(running, 2000), running.status()
    bill = Decimal("0.5") * len(made) + made.promised[made.won].sum()
    assert (status.paid + status.owed, status.recruiting) == (bill, "closed")
    assert 170 < bill <= 200
    assert status.turned_away == (made.status == "full").sum() > 0


def test_a_pause_stores_no_id_and_open_offers_stand(tens, ledger):
    running = tens(ledger, contact_cost=1, budget=100)
    statuses(running, "a", 0)
    running.pause()
    assert statuses(running, "bb", 1) == ["paused"] * 2
    assert running.finish("a", at=at(2))
    assert (running.status().paid, running.status().visits) == (1, 2)
    running.resume()
    assert statuses(running, "b", 3) == ["offered"]


def test_a_hold_is_honoured_after_the_owner_has_passed_the_cap(tens, ledger):
    running = tens(ledger, budget=10)
    statuses(running, "a", 0)
    statuses(running, "b", 70)
    assert not running.finish("a", at=at(30))
    assert running.results().offers.completes.sum() == 1  # it shows what its offer did even so
    running.correct("a", "complete", date=at(30).date(), bill_up_to=20)
    assert running.finish("b", at=at(80))


def test_a_complete_that_is_overruled_is_listed_once_that_is_undone(tens, ledger):
    running = tens(ledger)
    statuses(running, "ab", 0)
    running.correct("b", "partial")
    assert running.finish("b", at=at(1))
    running.mark_tests("a")
    assert not running.finish("a", at=at(1))
    running.undo(yes=True)
    assert running.status().unsettled.to_numpy().tolist() == [["skipped", "a", 10]]
    assert statuses(running, "cd", 100) == ["offered", "full"]  # its money is kept
    assert running.finish("a", at=at(1))


def test_a_study_on_the_real_clock_stays_on_it(tens, ledger, monkeypatch):
    running, now = tens(ledger, outcomes="export"), datetime.now(UTC)
    running.offer("a")
    running.record(pd.DataFrame(), as_of=now + timedelta(2))  # no export knows tomorrow
    assert running.status().held == 10

    running = tens(ledger.with_name("live.db"))
    running.offer("a")
    running.offer("b", at=now - timedelta(minutes=5))
    running.close()
    assert running.status().held == 20
    monkeypatch.setattr("time.time", lambda: now.timestamp() + 7200)
    assert running.status().finished


def test_a_wrong_year_can_be_got_over(tens, ledger):
    running = tens(ledger)
    running.amend(budget=40)
    assert [statuses(running, [n], n)[0] for n in (0, 525_600)] == ["offered", "closed"]
    assert "the amendment" in running.undo(yes=True)
    running.resume()
    assert (statuses(running, "b", 1), running.status().held) == (["offered"], 20)


def test_test_runs_count_for_nothing(tens, ledger):
    running = tens(ledger, days=1, contact_cost=1, budget=33)
    assert statuses(running, ["forgot"], -5000) == ["offered"]
    running.finish("forgot", at=at(-4999))
    running.mark_tests("forgot")
    running.pause()
    assert running.offer("me", at=at(9000), test=True).promised == 10
    assert not running.finish("me", at=at(9001))
    running.resume(at=at(0))
    assert statuses(running, "a", 0) == ["offered"]  # the days had not begun
    status = running.status()
    assert (status.arrivals, status.paid, status.owed, status.held) == (1, 1, 0, 10)
    assert running.export_cases().case_id.tolist() == ["a"]


def test_a_withdrawn_offer_is_made_to_nobody(ledger):
    running = campaign(ledger, policy="uniform")
    running.offer("a", OLD, at=at(0))
    running.amend(withdraw=[1])
    assert {running.offer(n, OLD, test=True).promised for n in range(40)} == {2, 5}


def test_the_logged_chances_are_the_true_ones_and_no_group_is_shut_out(ledger):
    running = campaign(ledger, budget=150, expected=1500)
    run(running, 1500)
    cases = running.export_cases()
    for amount in (1, 2, 5):
        chance = cases[f"p_{amount}"]
        excess = ((cases.amount == amount) - chance).sum()
        assert abs(excess) < stats.norm.isf(1e-4) * np.sqrt((chance * (1 - chance)).sum())
    with sqlite3.connect(ledger) as database:
        rows = database.execute("SELECT selection, probability NOT NULL FROM arrivals").fetchall()
        (least,) = database.execute("SELECT min(selection) FROM probabilities").fetchone()
    database.close()
    selection, offered = np.transpose(rows)
    assert abs((offered - selection).sum()) < 4 * np.sqrt((selection * (1 - selection)).sum())
    assert least > 0 and offered.mean() < 0.6


def test_offers_that_cannot_be_held_give_their_chance_to_one_that_can(ledger):
    running = campaign(ledger, budget=4, expected=1, policy="uniform")
    assert running.offer("a", YOUNG, at=at(0)).promised in (1, 2)
    logged = running.export_cases()[["p_1", "p_2", "p_5"]].iloc[0]
    assert logged.tolist() == pytest.approx([1 / 3, 2 / 3, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.offer("", OLD), "case_id must be"),
        (lambda c: c.offer("x" * 201, OLD), "case_id must be"),
        (lambda c: c.offer("${e://Field/ResponseID}", OLD), "placeholder"),
        (lambda c: c.offer("x"), "age must be given"),
        (lambda c: c.offer("x", "old"), "as a dict"),
        (lambda c: c.offer("x", {"Age": "olde"}), "Did you mean 'old'"),
        (lambda c: c.offer("x", OLD, at=datetime(2020, 3, 2)), "with its zone"),
        (lambda c: c.finish("nobody"), "has not arrived"),
        (lambda c: c.finish("a", "compleat"), "Did you mean 'complete'"),
        (lambda c: c.mark_tests("nobody"), "have not arrived"),
        (lambda c: c.assign("2020-03-02"), "no batches"),
        (lambda c: c.amend(batches=3), "no batches"),
    ],
)
def test_bad_calls_are_named_and_store_nothing(ledger, call, message):
    running = campaign(ledger)
    running.offer("a", OLD, at=at(0))
    before = ledger.read_bytes()
    with pytest.raises(bb.InputError, match=message):
        call(running)
    assert ledger.read_bytes() == before


def test_a_study_with_a_frame_takes_no_arrivals(ledger):
    running = helpers.campaign(ledger)
    for call in (lambda: running.offer("a", OLD), running.pause, lambda: running.amend(days=3)):
        with pytest.raises(bb.InputError, match="has a frame"):
            call()
