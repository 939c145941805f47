"""Exports in a study of arrivals."""

import pandas as pd
import pytest

import bayesbandit as bb
from tests.arrivals import OLD, at, campaign, export, statuses


def test_money_stays_held_until_an_export_covers_the_hold(tens, ledger):
    running = tens(ledger, outcomes="export")
    statuses(running, "ab", 0)
    statuses(running, "c", 50)
    assert statuses(running, "d", 500) == ["full"]
    assert running.results().beliefs.mean_posterior.tolist() == pytest.approx([0.5])
    assert "Record a fresh export" in running.status().warnings[-1]

    running.record(export("a"), as_of=at(0).date())  # the start of that day covers nothing
    assert (running.status().owed, running.status().held) == (10, 20)
    running.record(export("a"), as_of=at(100))
    assert running.status().held == 10
    running.undo(yes=True)
    assert running.status().held == 20
    running.record(export("a"), as_of=at(100).isoformat())
    assert statuses(running, "ef", 501) == ["offered", "full"]

    running.record(export("ab"), as_of=at(100))  # one that the first export had missed
    entries = len(running.log())
    assert running.status().unsettled.to_numpy().tolist() == [["unfunded", "b", 10]]
    running.record(export("ab"), as_of=at(100))
    assert len(running.log()) == entries
    running.record(export("ab"), as_of=at(111))  # c's hold ends, which frees the money for b
    assert (running.status().owed, len(running.status().unsettled)) == (20, 0)


def test_an_old_file_under_a_new_date_frees_nothing(ledger, caplog):
    running = campaign(ledger, outcomes="export", amounts=[1], budget=500, expected=100)
    for number in range(100):
        running.offer(number, OLD, at=at(10 * number))
    old_file = export(range(0, 30, 2))
    running.record(old_file, as_of=at(2000))
    assert "seems out of date" in caplog.text
    assert running.status().held >= 71
    running.record(old_file, as_of=at(2000), up_to_date=True)
    assert running.status().held == 0


def test_an_export_rejects_bots_and_passes_over_those_without_an_offer(tens, ledger):
    running = tens(ledger)
    running.offer("test", at=at(0), test=True)
    assert statuses(running, "abcd", 0)[-1] == "full"
    for case in "ab":
        running.finish(case, at=at(1))
    rows = pd.concat([export(["test", "b", "d", "stranger"]), export("a", "rejected")])
    with pytest.raises(bb.InputError, match="'stranger' is not a case"):
        running.record(rows, as_of=at(5), yes=True)
    running.pause()
    statuses(running, ["stranger"], 2)
    running.record(rows, as_of=at(5), yes=True)
    assert running.pay().case_id.tolist() == ["b"]


def test_a_complete_that_was_late_by_the_clock_stays_so(tens, ledger):
    running = tens(ledger, timezone="UTC")
    statuses(running, "abc", 0)
    running.finish("a", at=at(90))
    running.record(pd.concat([export("ab"), export("c", minute=1440)]), as_of=at(1500))
    assert running.pay().case_id.tolist() == ["b"]


def test_without_a_time_zone_dates_may_be_a_day_off_and_times_need_theirs(tens, ledger):
    running = tens(ledger, outcomes="export")
    statuses(running, "a", -480)  # 01:00 in UTC, and the evening before in America
    with pytest.raises(bb.InputError, match="with its zone"):
        running.record(export("a"), as_of="2020-03-02 12:00")
    running.record(export("a", minute=-1440), as_of=at(0))
    assert running.status().owed == 10


def test_a_rejection_holds_whatever_the_day_of_the_review(tens, ledger):
    running = tens(ledger, days=9)
    statuses(running, "ab", 0)
    for case in "ab":
        running.finish(case, at=at(1))
    running.finish("a", "rejected", at=at(5000))
    running.record(pd.concat([export("a"), export("b", "rejected", 5000)]), at(6000), yes=True)
    assert running.status().owed == 0


def test_a_list_of_rejections_frees_only_their_own_money(tens, ledger):
    running = tens(ledger, outcomes="export", budget=3000)
    statuses(running, range(300), 0)
    running.record(export([299], "rejected"), as_of=at(100))
    assert running.status().held == 2990


def test_a_mistyped_id_is_not_taken_for_a_visitor(tens, ledger):
    running = tens(ledger)
    statuses(running, ["r1"], 0)
    running.pause()
    statuses(running, ["r2"], 1)
    with pytest.raises(bb.InputError, match="'R1' is not a case"):
        running.record(export(["R1"]), as_of=at(5))
