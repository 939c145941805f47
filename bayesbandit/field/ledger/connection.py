"""The ledger's file: one SQLite database, changed only by whole, appending transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from bayesbandit._util.errors import BusyError, DiskFullError, InputError, command
from bayesbandit._util.files import OWNER_ONLY, check_format, check_output, existing, sqlite_address
from bayesbandit.field.ledger.migration import migrate
from bayesbandit.field.ledger.schema import FORMAT_VERSION, create_tables, table_names

APPLICATION_ID = 0x42426C67  # "BBlg", which tells a ledger from other SQLite files
WAIT_SECONDS = 120


@contextmanager
def opened(path: Path, write: bool = False) -> Iterator[sqlite3.Connection]:
    """Open a ledger for one transaction. A writer locks first, so what it reads cannot go stale."""
    with _transaction(existing(path), "rw", write) as database:
        application, version, pages, page_size = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version", "page_count", "page_size")
        )
        if application != APPLICATION_ID:
            raise _foreign(path)
        check_format(path, "ledger", version, FORMAT_VERSION)
        if path.stat().st_size < pages * page_size:
            raise InputError(f"{path} is a truncated ledger. Restore it from a backup.")
        if version == FORMAT_VERSION:
            yield database
        elif write:
            migrate(database, version)
            yield database
        else:
            # Reading changes no file: an archived ledger may be read-only.
            with closing(sqlite3.connect(":memory:", autocommit=True)) as copy:
                database.backup(copy)
                migrate(copy, version)
                yield copy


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
        if table_names(database):
            raise taken
        path.chmod(OWNER_ONLY)
        database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        create_tables(database)
        yield database


def commit_and_go_on(database: sqlite3.Connection) -> None:
    """Make what is done so far permanent, and start a new transaction without letting anyone in."""
    for statement in ("PRAGMA locking_mode = EXCLUSIVE", "COMMIT", "BEGIN IMMEDIATE"):
        database.execute(statement)


def connect(path: Path, mode: str = "rw") -> sqlite3.Connection:
    """A connection that any one thread at a time may use."""
    address = sqlite_address(path.absolute(), f"mode={mode}")
    with _explaining(path):
        database = sqlite3.connect(
            address, timeout=WAIT_SECONDS, uri=True, autocommit=True, check_same_thread=False
        )
        database.execute("PRAGMA foreign_keys = ON")
        database.execute("PRAGMA synchronous = EXTRA")  # or a power cut could undo the last commit
    return database


@contextmanager
def transaction(database: sqlite3.Connection, path: Path, kind: str) -> Iterator[None]:
    """One transaction, which is rolled back unless the block comes to its end."""
    with _explaining(path):
        database.execute(f"BEGIN {kind}")
        try:
            yield
            if database.in_transaction:  # a dry run has rolled back
                database.execute("COMMIT")
        finally:
            if database.in_transaction:
                database.execute("ROLLBACK")


@contextmanager
def _transaction(path: Path, mode: str, write: bool) -> Iterator[sqlite3.Connection]:
    kind = "IMMEDIATE" if write else "DEFERRED"
    with closing(connect(path, mode)) as database, transaction(database, path, kind):
        yield database


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise _explained(error, path) from None


def _explained(error: sqlite3.DatabaseError, path: Path) -> InputError:
    """The error to show a user for one of SQLite's."""
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return BusyError(f"{path} is in use by another command. Try again when that has ended.")
    if name == "SQLITE_FULL":
        return DiskFullError(f"Cannot write {path}: the disk is full. Make room, and try again.")
    if name == "SQLITE_NOTADB":
        return _foreign(path)
    if isinstance(error, sqlite3.OperationalError):
        return InputError(f"Cannot use {path}: {error}.")
    return InputError(f"{path} is a truncated or damaged ledger: {error}.")


def _foreign(path: Path) -> InputError:
    maker = command("Campaign.create", "field create")
    return InputError(f"{path} is not a bayesbandit ledger. {maker} makes one.")
