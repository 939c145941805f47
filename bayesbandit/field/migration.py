"""Bring a ledger of format 1 up to the present format.

This runs inside the transaction of the command that needs it, so a kill leaves the old file whole.
"""

import json
import sqlite3
from pathlib import Path

from bayesbandit.field.schema import Entry, create_tables, table_names
from bayesbandit.groups import from_label
from bayesbandit.study.study import Study

# Format 1 did not record the order of its commands, so all of it becomes entry 1.
_COPY_ROWS = """
INSERT INTO study SELECT 1, prior, group_columns, created_by FROM old_study;
INSERT INTO designs SELECT design, 1, after_batch, change, study_file FROM old_designs;
INSERT INTO cases (position, entry, case_id, group_id)
    SELECT position, 1, case_id, group_id FROM old_cases JOIN groups ON name = group_name;
INSERT INTO decisions SELECT batch, 1, batch, day, risk FROM old_batches;
INSERT INTO probabilities SELECT 1, batch, group_id, amount, probability
    FROM old_probabilities JOIN groups ON name = group_name ORDER BY old_probabilities.rowid;
INSERT INTO offers (entry, decision, position, name)
    SELECT 1, batch, position, amount FROM old_offers ORDER BY batch, position;
INSERT INTO imports SELECT 1, after_batch, as_of, as_of FROM old_imports ORDER BY import;
INSERT INTO outcomes
    SELECT 1, position, outcome, code, day, overrules, reason FROM old_outcomes ORDER BY entry;
INSERT INTO claims SELECT 1, position FROM old_claims;
INSERT INTO payments SELECT 1, position, payout, day FROM old_payments ORDER BY payout, position;
INSERT INTO closures SELECT 1, day FROM old_closure;
"""


def from_format_1(database: sqlite3.Connection) -> None:
    """Set the old tables aside, copy their rows into new ones, and drop them."""
    old_tables = table_names(database)
    triggers = database.execute("SELECT name FROM sqlite_schema WHERE type = 'trigger'").fetchall()
    for (trigger,) in triggers:
        database.execute(f'DROP TRIGGER "{trigger}"')
    for table in old_tables:
        database.execute(f'ALTER TABLE "{table}" RENAME TO "old_{table}"')
    create_tables(database)

    entry = Entry(database, "creation", "Created, and run so far, by an earlier release.")
    (text,) = database.execute("SELECT study_file FROM old_designs ORDER BY design").fetchone()
    (columns,) = database.execute("SELECT group_columns FROM old_study").fetchone()
    names = list(Study.from_toml(text, Path("the ledger's design")).groups)
    levels = _levels(names, len(json.loads(columns)))
    entry.add_rows("groups", group_id=range(len(names)), name=names, levels=levels)
    database.executescript(_COPY_ROWS)
    for table in reversed(old_tables):  # each refers only to earlier ones
        database.execute(f'DROP TABLE "old_{table}"')


def _levels(names: list[str], columns: int) -> list[str]:
    """Format 1 kept only joined labels. Those that split in one way only explain the others."""
    plain = filter(None, (from_label(name, [()] * columns) for name in names))
    known = list(zip(*plain, strict=True)) or [()] * columns
    return [json.dumps(from_label(name, known)) for name in names]
