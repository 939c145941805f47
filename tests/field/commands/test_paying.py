"""A payout is never lost, replaced or made twice, whatever goes wrong around it."""

import errno
import json
import os
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pandas as pd
import pytest

import bayesbandit as bb
from tests.helpers import campaign, day, frame, outcomes, run_weeks, study


@pytest.fixture
def running(cli):
    return run_weeks(campaign("study.db"), 1)


def owe_more(running):
    offers = running.assign(on=day(7))
    running.record(outcomes(offers.case_id[offers.amount > 0][:3], on=7), as_of=day(7))


def total_in(path):
    return float(pd.read_csv(path).amount.sum())


@pytest.mark.parametrize("name", ["p.csv", "p.xlsx", "p.dta", "p.parquet"])
def test_paying_twice_keeps_the_file_and_only_the_same_payout_replaces_it(cli, running, name):
    cli(f"field pay study.db --out {name}")
    first = Path(name).read_bytes()
    assert "Nothing is owed" in cli(f"field pay study.db --out {name}").err
    cli("field pay study.db --out empty.csv")
    assert not Path("empty.csv").exists()

    owe_more(running)
    owed = running.status().owed
    assert "holds another payout" in cli(f"field pay study.db --out {name} --yes", 2).err
    assert (Path(name).read_bytes(), running.status().owed) == (first, owed)
    cli(f"field pay study.db --again 1 --out {name}")


@pytest.mark.parametrize(
    "options",
    ["--frame typo.csv", "--frame short.csv", "--frame all.csv --column nope", "--out no/p.csv"],
)
def test_a_mistake_is_found_before_the_payout_is_made(cli, running, options):
    frame(study()).to_csv("all.csv", index=False)
    frame(study()).head(1).to_csv("short.csv", index=False)
    before = Path("study.db").read_bytes()
    cli(f"field pay study.db --out p.csv {options}", expect=2)
    assert Path("study.db").read_bytes() == before


def test_a_full_disk_leaves_all_owed(running, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    owed = running.status().owed
    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(bb.DiskFullError):
        running.pay(out="p.xlsx")
    assert (running.status().owed, os.listdir()) == (owed, ["study.db"])  # noqa: PTH208


def test_a_dry_run_shows_the_payout_and_leaves_no_trace(cli, running):
    before = Path("study.db").read_bytes()
    rows = json.loads(cli("field pay study.db --dry-run --out p.csv --format json").out)
    assert sum(row["amount"] for row in rows) == running.status().owed > 0
    assert (Path("study.db").read_bytes(), Path("p.csv").exists()) == (before, False)


DIES_AT_THE_RENAME = """
import os, pathlib, sys, bayesbandit as bb
rename = pathlib.Path.replace
def dying(self, target):
    if sys.argv[1] == "after":
        rename(self, target)
    os._exit(9)
pathlib.Path.replace = dying
bb.Campaign.open("study.db").pay(out="first.csv")
"""


def test_a_payout_that_never_reached_a_file_is_offered_again(cli, running):
    owed = running.status().owed
    subprocess.run([sys.executable, "-c", DIES_AT_THE_RENAME, "before"], check=False)
    owe_more(running)
    status = cli("field status study.db")
    assert "Payout 1 never reached a file" in status.err
    assert "More is owed" in cli("field pay study.db --out first.csv").err
    cli("field pay study.db --out second.csv")
    assert total_in("first.csv") == owed
    listed = running.status().payouts
    assert listed[["payout", "delivered", "file"]].values.tolist() == [
        [1, True, "first.csv"],
        [2, True, "second.csv"],
    ]
    assert listed.amount.tolist() == [owed, total_in("second.csv")]
    assert "second.csv" in cli("field status study.db").out


def test_one_that_reached_its_file_just_before_a_kill_is_not(cli, running):
    subprocess.run([sys.executable, "-c", DIES_AT_THE_RENAME, "after"], check=False)
    assert running.pay().empty
    Path("first.csv").rename("sent.csv")
    assert running.pay().empty


def test_a_payout_that_could_not_be_printed_is_offered_again(running):
    def broken(_):
        raise BrokenPipeError

    owed = running.status().owed
    with pytest.raises(BrokenPipeError):
        running.pay(out=broken)
    assert running.payout(1).amount.sum() == owed
    assert running.pay().empty


def test_no_other_payer_gets_in_between_a_payouts_commit_and_its_file(running, monkeypatch):
    connect, got_in = sqlite3.connect, []

    def try_to_get_in(statement):
        if statement == "BEGIN IMMEDIATE":
            with (
                closing(connect("study.db", timeout=0)) as other,
                suppress(sqlite3.OperationalError),
            ):
                got_in.append(False)
                other.execute("BEGIN IMMEDIATE")
                got_in[-1] = True

    def watched(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_trace_callback(try_to_get_in)
        return database

    monkeypatch.setattr(sqlite3, "connect", watched)
    running.pay(out="p.csv")
    assert got_in == [True, False]  # before it has the lock, and once it has committed


TRY_TO_WRITE = "import sqlite3; sqlite3.connect('study.db', timeout=0).execute('BEGIN IMMEDIATE')"


@pytest.mark.parametrize(
    "meddle",
    [
        lambda: bb.Campaign.open("study.db"),
        lambda: bb.Study.load("study.db"),
        lambda: bb.Prior.load("study.db"),
        lambda: bb.Contacts("study.db"),
        lambda: bb.write_table(pd.DataFrame(), "study.db"),
        lambda: bb.report("study.db", "r.html"),
    ],
)
def test_another_thread_cannot_let_another_process_in(running, monkeypatch, meddle):
    monkeypatch.setattr("bayesbandit.field.ledger.connection.WAIT_SECONDS", 0)
    locked_out = []

    def while_paying(_):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(meddle).exception()
        other = subprocess.run([sys.executable, "-c", TRY_TO_WRITE], capture_output=True, text=True)
        locked_out.append("database is locked" in other.stderr)

    running.pay(out=while_paying)
    assert locked_out == [True]


def test_a_busy_ledger_can_be_told_from_bad_input(running, monkeypatch):
    monkeypatch.setattr("bayesbandit.field.ledger.connection.WAIT_SECONDS", 0)
    holder = sqlite3.connect("study.db")
    holder.execute("BEGIN IMMEDIATE")
    with pytest.raises(bb.BusyError):
        running.pay()
    holder.close()
    assert len(running.pay())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permissions")
def test_ledgers_and_files_of_cases_are_for_their_owner_alone(cli, running):
    frame(study()).assign(email="someone@example.org").to_csv("frame.csv", index=False)
    cli("field assign study.db --on 2027-01-04 --frame frame.csv --qualtrics --out contacts.csv")
    cli("field pay study.db --out payout.xlsx")
    cli("field export study.db --out cases.csv")
    Path("cases.csv").chmod(0o644)
    cli("field export study.db --out cases.csv")
    for name in ("study.db", "contacts.csv", "payout.xlsx", "cases.csv"):
        assert stat.S_IMODE(Path(name).stat().st_mode) == 0o600, name


def test_a_payout_is_on_disk_before_the_ledger_says_that_it_was_written(running, monkeypatch):
    steps, rename = [], Path.replace
    monkeypatch.setattr(
        os, "fsync", lambda file: steps.append(stat.S_ISDIR(os.fstat(file).st_mode))
    )
    monkeypatch.setattr(Path, "replace", lambda *names: (steps.append("named"), rename(*names)))
    running.pay(out="p.csv")
    assert steps[:2] == [False, "named"]
    assert sys.platform == "win32" or steps[2:] == [True]
