"""The ledger's tables: make them, read them and add to them."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cache
from importlib.resources import files
from itertools import batched, chain, repeat
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

FORMAT_VERSION = 3
_ROWS_AT_ONCE = 100  # in one INSERT, which is far quicker than one for each


def create_tables(database: sqlite3.Connection) -> None:
    """Make the present format's tables, where they are missing. They refuse any change to a row."""
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    database.executescript((files(__package__) / "schema.sql").read_text(encoding="utf-8"))
    for table in table_names(database):
        for change in ("UPDATE", "DELETE"):
            database.execute(
                f"CREATE TRIGGER IF NOT EXISTS {table}_no_{change} BEFORE {change} ON {table} "
                "BEGIN SELECT RAISE(ABORT, 'a ledger is only appended to'); END"
            )


def zones_key(export_zone: str | None, study_zone: str | None) -> str:
    """The settings that an import's times were read under, as the ledger notes them."""
    return f"{export_zone or ''}>{study_zone or ''}"


def table_names(database: sqlite3.Connection) -> list[str]:
    """The ledger's tables, in the order that they were made."""
    rows = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY rowid")
    return [name for (name,) in rows]


def read(database: sqlite3.Connection, table: str, columns: str = "*") -> pd.DataFrame:
    """A table's rows in the order that they were added, without those that were undone."""
    return query(database, f"SELECT {columns} FROM {table} WHERE entry IN standing ORDER BY rowid")


def read_large(
    database: sqlite3.Connection, table: str, *columns: str, after_entry: int = 0
) -> list[NDArray[Any]]:
    """Columns of the rows that stand, in no set order, nearly twice as quickly as `read`.

    They come by way of JSON, so none may hold bytes, or fractions that must stay exact.
    """
    lists = ", ".join(f"json_group_array({column})" for column in columns)
    statement = f"SELECT {lists} FROM {table} WHERE entry > ? AND entry IN standing"
    texts = database.execute(statement, [after_entry]).fetchone()
    return [np.array(json.loads(text), dtype=object) for text in texts]


def last_entry(database: sqlite3.Connection) -> int:
    """The number of the newest entry, whether or not it stands."""
    return int(database.execute("SELECT max(entry) FROM entries").fetchone()[0])


def query(database: sqlite3.Connection, statement: str, *values: object) -> pd.DataFrame:
    """The rows of a SELECT, as a table of Python objects."""
    cursor = database.execute(statement, values)
    names = pd.Index([column[0] for column in cursor.description], dtype=object)
    cells = np.fromiter(chain.from_iterable(cursor), object)  # twice as quick as by a list of rows
    return pd.DataFrame(cells.reshape(-1, len(names)), columns=names, dtype=object, copy=False)


@dataclass(frozen=True)
class Entry:
    """One command's change to the study, to which rows are added."""

    database: sqlite3.Connection
    number: int

    @classmethod
    def new(
        cls,
        database: sqlite3.Connection,
        kind: str,
        summary: str,
        day: date | None = None,
        undoes: int | None = None,
    ) -> Self:
        cursor = database.execute(
            "INSERT INTO entries (kind, day, summary, undoes) VALUES (?, ?, ?, ?)",
            (kind, day and day.isoformat(), summary, undoes),
        )
        return cls(database, cursor.lastrowid or 0)

    @classmethod
    def latest(cls, database: sqlite3.Connection) -> Self:
        """The last change that stands. Rows added to it are undone with it."""
        statement = "SELECT max(entry) FROM entries WHERE entry IN standing AND undoes IS NULL"
        return cls(database, database.execute(statement).fetchone()[0])

    def add_row(self, table: str, **values: object) -> int:
        """Add one row, and return its id."""
        cursor = self.database.execute(
            _insert(table, tuple(values)), (self.number, *values.values())
        )
        return cursor.lastrowid or 0

    def add_rows(self, table: str, **columns: Iterable[Any]) -> None:
        """Add rows, given column by column."""
        rows = zip(repeat(self.number), *columns.values(), strict=False)
        for some in batched(rows, _ROWS_AT_ONCE):
            self.database.execute(
                _insert(table, tuple(columns), len(some)), [*chain.from_iterable(some)]
            )


@cache
def _insert(table: str, columns: tuple[str, ...], rows: int = 1) -> str:
    names = ["entry", *columns]
    blanks = f"({', '.join('?' * len(names))})"
    return f"INSERT INTO {table} ({', '.join(names)}) VALUES {', '.join([blanks] * rows)}"
