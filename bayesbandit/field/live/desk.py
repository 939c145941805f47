"""Keep a ledger open between a survey's calls, so that each costs little more than its commit."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from bayesbandit._util.errors import InputError
from bayesbandit.field.ledger import connection
from bayesbandit.field.live.session import Session

_LAST_ROWS = "SELECT (SELECT max(entry) FROM entries), (SELECT max(position) FROM arrivals)"


class Desk:
    """One process's hold on a ledger. Other threads, processes and commands may work beside it."""

    def __init__(self, path: Path, waits: bool = True) -> None:
        """Unless it `waits`, it raises BusyError at once while anyone else uses the ledger."""
        with connection.opened(path):  # which refuses any other file
            pass
        self.path, self.process, self._lock = path, os.getpid(), threading.Lock()
        self._database = connection.connect(path)
        # Making and deleting the journal for each commit would take nearly half of its time.
        self._database.execute("PRAGMA journal_mode = PERSIST")
        if not waits:
            self._database.execute("PRAGMA busy_timeout = 0")
        self._kind = "IMMEDIATE" if waits else "EXCLUSIVE"  # whose commit no reader can hold up
        self._session: Session | None = None
        weakref.finalize(self, _close, self._database, self.process)

    @contextmanager
    def session(self) -> Iterator[Session]:
        """One transaction, with all that anyone has stored taken in. It is on disk at the end."""
        with self._lock:
            with connection.transaction(self._database, self.path, self._kind):
                session, self._session = self._session, None  # if this fails, all is read afresh
                entry, position = self._database.execute(_LAST_ROWS).fetchone()
                # Fewer arrivals than before mean that a backup has been put in the ledger's place.
                if session and session.entry == entry and (position or 0) >= session.seen:
                    session.catch_up()
                else:
                    session = Session(self._database)
                try:
                    yield session
                except InputError:  # a refusal, which comes before anything is changed
                    self._session = session
                    raise
            self._session = session


def _close(database: sqlite3.Connection, process: int) -> None:
    if process == os.getpid():  # a forked child must leave its parent's connection alone
        with closing(database), suppress(sqlite3.Error):
            database.execute("PRAGMA busy_timeout = 0")
            database.execute("PRAGMA journal_mode = DELETE")  # which deletes the journal
