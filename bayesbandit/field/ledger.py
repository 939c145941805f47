"""The ledger's file: one SQLite database, changed only by whole, appending transactions."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from bayesbandit.errors import InputError, check_format
from bayesbandit.files import check_output, existing, kind_of

APPLICATION_ID = 0x42426C67  # "BBlg", which tells a ledger from other SQLite files
FORMAT_VERSION = 1
WAIT_SECONDS = 120


def append(database: sqlite3.Connection, table: str, **columns: Iterable[Any]) -> None:
    """Add rows, given column by column."""
    marks = ", ".join("?" * len(columns))
    statement = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})"
    database.executemany(statement, zip(*columns.values(), strict=False))


@contextmanager
def opened(path: Path, write: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction. A writer locks first, so that what it has read cannot go stale."""
    foreign = InputError(
        f"{path} is not a bayesbandit ledger. `bayesbandit field create` makes one."
    )
    if kind_of(path) != "ledger":
        raise foreign
    with _transaction(existing(path), "rw", write) as database:
        application, version, pages, page_size = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version", "page_count", "page_size")
        )
        if application != APPLICATION_ID:
            raise foreign
        check_format(path, "ledger", version, FORMAT_VERSION)
        if path.stat().st_size < pages * page_size:
            raise InputError(f"{path} is a truncated ledger. Restore it from a backup.")
        yield database


@contextmanager
def created(path: Path) -> Iterator[sqlite3.Connection]:
    """The transaction that makes a new ledger. An interrupted one leaves an empty file."""
    taken = InputError(f"{path} already exists and will not be overwritten. Choose another name.")
    interrupted = path.with_name(f"{path.name}-journal").exists()
    if not path.exists():
        check_output(path)
    elif not path.is_file() or (path.stat().st_size and not interrupted):
        raise taken
    with _transaction(path, "rwc", write=True) as database:
        tables = "SELECT name FROM sqlite_schema WHERE type = 'table'"
        if database.execute(tables).fetchone():
            raise taken
        database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        database.executescript((files(__package__) / "schema.sql").read_text(encoding="utf-8"))
        for (table,) in database.execute(tables).fetchall():
            for change in ("UPDATE", "DELETE"):
                database.execute(
                    f"CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table} "
                    "BEGIN SELECT RAISE(ABORT, 'a ledger is only appended to'); END"
                )
        yield database


@contextmanager
def _transaction(path: Path, mode: str, write: bool) -> Iterator[sqlite3.Connection]:
    address = f"{path.absolute().as_uri()}?mode={mode}"
    try:
        # Closing without a commit rolls back, whatever ended the block.
        with closing(sqlite3.connect(address, WAIT_SECONDS, uri=True, autocommit=True)) as database:
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield database
            if database.in_transaction:  # a dry run has rolled back
                database.execute("COMMIT")
    except sqlite3.OperationalError as error:
        raise InputError(f"Cannot use {path}: {error}. Nothing in it was changed.") from None
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} is a truncated or damaged ledger: {error}.") from None
