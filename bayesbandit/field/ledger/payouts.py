"""The payouts in a ledger: their rows, and whether each has reached a file."""

import hashlib
import sqlite3
from pathlib import Path

import pandas as pd

from bayesbandit._util.errors import InputError
from bayesbandit._util.files import has_content, stored_kind
from bayesbandit.field.ledger import accounts
from bayesbandit.field.ledger.schema import Entry, query, read
from bayesbandit.field.ledger.state import StudyState


def note_files_found(database: sqlite3.Connection) -> None:
    """Catch up after a command that was killed between writing its file and noting it."""
    for number in _without_note(database):
        if number not in undelivered(database):
            find_entry(database, number).add_row("deliveries", payout=number)


def undelivered(database: sqlite3.Connection) -> list[int]:
    """The payouts that are in the ledger but, as far as can be seen, in no file."""
    files = read(database, "payout_files").query("part == 1")

    def is_there(row: pd.Series) -> bool:
        file = Path(row.file)
        return has_content(file) and not stored_kind(file) and file_digest(file) == row.digest

    return [
        number
        for number in _without_note(database)
        if not any(is_there(row) for _, row in files[files.payout == number].iterrows())
    ]


def overview(database: sqlite3.Connection, state: StudyState) -> pd.DataFrame:
    """A row per payout: its date, cases and amount, and whether and where it was written."""
    table = query(
        database,
        "SELECT payout, min(day) AS date, count(*) AS cases FROM payments "
        "WHERE entry IN standing GROUP BY payout",
    )
    files, payout = _file_names(database), state.payments.payout
    return table.assign(
        amount=[accounts.payment_amounts(state, payout == number).sum() for number in table.payout],
        delivered=~table.payout.isin(undelivered(database)),
        file=[files.get(number, "") for number in table.payout],
    )


def delivered(database: sqlite3.Connection) -> pd.DataFrame:
    """The `entry`, `summary` and `file` of each delivered payout, and whether it is `undone`."""
    table = query(
        database,
        "SELECT entry, payout, summary, entry NOT IN standing AS undone "
        "FROM deliveries JOIN entries USING (entry) ORDER BY payout",
    )
    files = _file_names(database)
    return table.astype({"undone": bool}).assign(file=[files.get(n, "") for n in table.payout])


def _file_names(database: sqlite3.Connection) -> dict[int, str]:
    """Each payout's files. If it was written twice, the first try was cut short and is left out."""
    names: dict[int, str] = {}
    for row in query(database, "SELECT * FROM payout_files ORDER BY rowid").itertuples():
        earlier_parts = f"{names[row.payout]}, " if row.part > 1 else ""
        names[row.payout] = earlier_parts + Path(row.file).name
    return names


def _without_note(database: sqlite3.Connection) -> list[int]:
    """The payouts that the ledger has not noted as delivered."""
    waiting = query(
        database,
        "SELECT DISTINCT payout FROM payments WHERE entry IN standing "
        "AND payout NOT IN (SELECT payout FROM deliveries) ORDER BY payout",
    )
    return list(waiting.payout)


def find_entry(database: sqlite3.Connection, number: int) -> Entry:
    statement = "SELECT entry FROM payments WHERE payout = ?"
    return Entry(database, database.execute(statement, [number]).fetchone()[0])


def last_number(database: sqlite3.Connection) -> int:
    """The highest payout number. Undone ones count, so that no two files share a number."""
    return database.execute("SELECT max(payout) FROM payments").fetchone()[0] or 0


def file_digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def payout_table(state: StudyState, number: int) -> pd.DataFrame:
    """A row for each payment in a payout. Only a payout that holds top-ups has that column."""
    rows = state.payments.payout == number
    invitation, is_top_up = state.payments.invitation[rows], state.payments.is_top_up[rows]
    columns = {
        "payout": number,
        "case_id": state.case_ids[state.invitations.case[invitation]],
        "amount": accounts.payment_amounts(state, rows),
        "currency": state.study.currency,
        **({"top_up": is_top_up.astype(int)} if is_top_up.any() else {}),
    }
    return pd.DataFrame(columns)


def earlier_payout(database: sqlite3.Connection, state: StudyState, number: int) -> pd.DataFrame:
    if number > (made := last_number(database)):
        raise InputError(f"There is no payout {number}; {made} have been made.")
    if number not in state.payments.payout:
        raise InputError(f"Payout {number} was undone. Its cases go into a later one.")
    return payout_table(state, number)
