"""Many callers on one ledger."""

import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit._util.money import in_units
from tests.arrivals import OLD, YOUNG, at, campaign, export, statuses


def everyone_completes(running, seed):
    answers = {}
    for number in np.random.default_rng(seed).permutation(80).tolist():
        answer = running.offer(number, OLD, at=at(number))
        if answer.status == "offered":
            answers[number] = answer.promised
            running.finish(number, at=at(number))
    return answers


@pytest.mark.parametrize(
    "pool",
    [
        ThreadPoolExecutor,
        pytest.param(
            partial(ProcessPoolExecutor, mp_context=multiprocessing.get_context("spawn")),
            marks=pytest.mark.slow,
        ),
    ],
)
def test_the_cap_holds_for_callers_at_once(ledger, pool):
    running = campaign(ledger, budget=30, expected=20, days=0.06)
    with pool(3) as callers:
        found = list(callers.map(partial(everyone_completes, running), range(3)))
    merged = found[0] | found[1] | found[2]
    assert all(merged[case] == promised for each in found for case, promised in each.items())
    assert 0 < running.status().owed == sum(merged.values()) <= 30


@pytest.mark.parametrize("outcomes", ["live", "export"])
@pytest.mark.parametrize("seed", range(3))
def test_the_cap_and_the_book_hold_through_any_order_of_calls(ledger, outcomes, seed):
    one = campaign(ledger, budget=40, expected=30, contact_cost=0.1, outcomes=outcomes)
    other, rng = bb.Campaign.open(ledger), np.random.default_rng(seed)
    for minute in range(0, 1500, 6):
        running, case = rng.choice([one, other]), str(rng.integers(minute // 12 + 1))
        when = at(minute + rng.integers(-100, 20))
        outcome = rng.choice(["complete", "complete", "rejected", "refusal", "partial"])
        calls = {
            partial(running.offer, case, rng.choice([OLD, YOUNG]), at=when): 30,
            partial(running.finish, case, outcome, at=when): 20,
            partial(running.record, export([case], outcome, minute), at(minute), yes=True): 3,
            partial(running.correct, case, outcome, date=at(minute).date(), yes=True): 1,
            partial(running.undo, yes=True): 1,
            partial(running.pay, yes=True): 1,
            partial(running.mark_tests, case): 1,
            running.resume: 1,
        }
        with suppress(bb.InputError, bb.NeedsConfirmation):
            rng.choice(list(calls), p=np.array(list(calls.values())) / 58)()
        if minute % 150 == 0:
            status = running.status()
            assert status.paid + status.owed <= status.worst_case <= 40
            with running._live.session() as session:
                lost = status.unsettled.query("matter == 'overpaid'").amount.sum()
                assert session.book.spent == in_units(float(status.paid + status.owed) - lost)
                assert session.book.held <= in_units(status.held)
    assert one.status().arrivals > 10


def test_a_backup_put_in_its_place_is_read_afresh(tens, ledger, tmp_path):
    running = tens(ledger)
    statuses(running, "a", 0)
    shutil.copy(ledger, tmp_path / "backup")
    assert statuses(running, "bcd", 0) == ["offered", "offered", "full"]
    shutil.copyfile(tmp_path / "backup", ledger)
    assert statuses(running, "d", 0) == ["offered"]
