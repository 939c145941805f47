"""The ledger loses nothing, whatever happens to a command."""

import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit._util.files import sqlite_address
from tests.helpers import campaign, day, outcomes, run_weeks

# Runs a command again and again, each time killed a little later. Forking saves the imports.
KILLER = """
import os, shutil, signal, sqlite3, sys, itertools, pathlib
from bayesbandit.field.ledger import schema
from tests.field.ledger.test_connection import COMMANDS
schema._ROWS_AT_ONCE = 2  # for many places to be killed in
folder, command = pathlib.Path(sys.argv[1]), COMMANDS[sys.argv[2]]
command(shutil.copy(folder / "study.db", folder / "whole.db"))
connect = sqlite3.connect
def doomed(*arguments, **options):
    database, steps = connect(*arguments, **options), itertools.count()
    database.execute("PRAGMA cache_size = 1")  # so that half-done work reaches the file
    def step(statement):
        writes = statement.lstrip().startswith(("INSERT", "CREATE", "ALTER", "DROP", "COMMIT"))
        if writes and next(steps) == limit:
            os.kill(os.getpid(), signal.SIGKILL)
    database.set_trace_callback(step)
    return database
sqlite3.connect = doomed
for limit in [0, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377, 610, 987]:
    path = shutil.copy(folder / "study.db", folder / f"killed{limit}.db")
    if not (child := os.fork()):
        command(path)
        os._exit(0)
    if not os.waitpid(child, 0)[1]:
        os.remove(path)
"""
LARGE = {"budget": 40_000, "groups": {"all": {"target_share": 1, "cases": 6000}}}


def record_everyone(path):
    running = bb.Campaign.open(path)
    running.record(outcomes(running.export_cases().case_id, on=2), as_of=day(8))


COMMANDS = {
    "create": lambda path: (Path(path).unlink(), campaign(path, **LARGE)),
    "assign": lambda path: bb.Campaign.open(path).assign(on=day(7)),
    "record": record_everyone,
    "pay": lambda path: bb.Campaign.open(path).pay(on=day(7)),
}


def contents(path):
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return list(database.iterdump())


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="the test itself forks and kills")
@pytest.mark.parametrize("name", COMMANDS)
def test_a_killed_command_leaves_no_trace_and_can_be_run_again(tmp_path, ledger, name):
    run_weeks(campaign(ledger, **LARGE), 1)
    subprocess.run(
        [sys.executable, "-c", KILLER, tmp_path, name], check=True, cwd=Path(__file__).parents[3]
    )
    killed, whole, status = (
        list(tmp_path.glob("killed*.db")),
        contents(tmp_path / "whole.db"),
        bb.Campaign.open(ledger).status(),
    )
    assert len(killed) >= 12
    for path in killed:
        if name == "create":
            campaign(path, **LARGE)
        else:
            assert bb.Campaign.open(path).status().money.equals(status.money)
            COMMANDS[name](path)
        assert contents(path) == whole


@pytest.mark.skipif(sys.platform == "win32", reason="the test itself forks and kills")
def test_a_killed_migration_leaves_the_old_ledger_whole(tmp_path, ledger):
    shutil.copy(Path(__file__).parents[2] / "stored/format_1/mid_field.db", ledger)
    subprocess.run(
        [sys.executable, "-c", KILLER, tmp_path, "pay"], check=True, cwd=Path(__file__).parents[3]
    )
    killed = list(tmp_path.glob("killed*.db"))
    assert len(killed) >= 10
    for path in killed:
        assert contents(path) == contents(ledger)
        COMMANDS["pay"](path)
        assert contents(path) == contents(tmp_path / "whole.db")


def test_the_file_takes_a_second_offer_but_no_repeat_of_one_or_of_a_payment(ledger):
    run_weeks(campaign(ledger), 1).pay()
    copy = "INSERT INTO offers SELECT NULL, entry, decision, position, ?, name, NULL FROM offers"
    copy += " LIMIT 1"
    with closing(sqlite3.connect(ledger)) as database:
        assert database.execute(copy, [2]).rowcount == 1
        with pytest.raises(sqlite3.IntegrityError, match="this offer already"):
            database.execute(copy, [1])
        with pytest.raises(sqlite3.IntegrityError, match="paid already"):
            database.execute("INSERT INTO payments SELECT * FROM payments LIMIT 1")


@pytest.mark.parametrize("name", ["assign", "record", "pay"])
def test_a_full_disk_changes_nothing(ledger, monkeypatch, name):
    run_weeks(campaign(ledger, **LARGE), 1)
    before, connect = contents(ledger), sqlite3.connect

    def cramped(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA max_page_count = 1")  # the file cannot grow
        return database

    monkeypatch.setattr(sqlite3, "connect", cramped)
    with pytest.raises(bb.DiskFullError):
        COMMANDS[name](ledger)
    assert contents(ledger) == before


def test_two_processes_at_once_share_one_batch(tmp_path, ledger):
    running = run_weeks(campaign(ledger), 1)
    command = [sys.executable, "-m", "bayesbandit", "field", "assign", ledger, "--on", str(day(7))]
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(subprocess.check_output, [command] * 2)
    assert first == second
    assert running.status().batches_assigned == 2


def test_many_payers_at_once_pay_each_case_once(ledger):
    running = run_weeks(campaign(ledger), 2)
    owed = running.status().owed
    with ThreadPoolExecutor(8) as pool:
        paid = pd.concat(pool.map(lambda _: bb.Campaign.open(ledger).pay(), range(8)))
    assert paid.case_id.is_unique
    assert paid.amount.sum() == owed > 0


def test_entries_cannot_be_changed(ledger):
    run_weeks(campaign(ledger), 1)
    with closing(sqlite3.connect(ledger)) as database:
        for statement in ("DELETE FROM offers", "UPDATE outcomes SET outcome = 'refusal'"):
            with pytest.raises(sqlite3.IntegrityError, match="only appended"):
                database.execute(statement)


def test_nothing_overwrites_a_ledger(ledger):
    campaign(ledger)
    before = ledger.read_bytes()
    for write in (lambda: campaign(ledger), lambda: bb.Prior.flat([0]).save(ledger)):
        with pytest.raises(bb.InputError, match="not be overwritten"):
            write()
    assert ledger.read_bytes() == before


@pytest.mark.parametrize(
    ("pragma", "message"),
    [("user_version = 99", "newer format"), ("application_id = 0", "not a bayesbandit ledger")],
)
def test_other_databases_say_which_kind(ledger, pragma, message):
    campaign(ledger)
    with closing(sqlite3.connect(ledger)) as database:
        database.execute(f"PRAGMA {pragma}")
    with pytest.raises(bb.InputError, match=message):
        bb.Campaign.open(ledger)


@pytest.mark.parametrize("kept", [50, 5000, -100])
def test_a_truncated_ledger_says_so(ledger, kept):
    campaign(ledger)
    ledger.write_bytes(ledger.read_bytes()[:kept])
    with pytest.raises(bb.InputError, match="truncated"):
        bb.Campaign.open(ledger)


@pytest.mark.parametrize(
    ("path", "address"),
    [
        (r"\\server\share\my study.db", "file:////server/share/my%20study.db?mode=rw"),
        (r"C:\a#b\100%?.db", "file:///C:/a%23b/100%25%3F.db?mode=rw"),
    ],
)
def test_windows_paths_make_addresses_without_a_host(path, address):
    assert sqlite_address(PureWindowsPath(path), "mode=rw") == address
