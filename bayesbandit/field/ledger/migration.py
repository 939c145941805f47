"""Bring a ledger of an earlier format up to the present format.

This runs inside the transaction of the command that needs it, so a kill leaves the old file whole.
"""

import json
import sqlite3

from bayesbandit.field.ledger.schema import (
    Entry,
    create_tables,
    last_entry,
    read,
    table_names,
    zones_key,
)
from bayesbandit.field.ledger.state import study_in
from bayesbandit.study.groups import from_label

# Format 1 did not record the order of its commands, so nearly all of it becomes entry 1. What
# can be seen to have come last gets an entry of its own, so that a wrong date can be undone.
_FROM_FORMAT_1 = """
INSERT INTO entries SELECT 2, 'assignment', day, 'Batch ' || batch || '.', NULL FROM old_batches
    WHERE batch = (SELECT max(batch) FROM old_batches)
    AND batch NOT IN (SELECT after_batch FROM old_imports UNION SELECT after_batch FROM old_designs)
    AND batch NOT IN (SELECT batch FROM old_offers WHERE position IN (
        SELECT position FROM old_outcomes UNION SELECT position FROM old_claims));
INSERT INTO entries SELECT 2, 'import date', as_of, 'Its outcomes are part of entry 1.', NULL
    FROM old_imports WHERE import = (SELECT max(import) FROM old_imports)
    AND after_batch = (SELECT max(batch) FROM old_batches);
INSERT INTO entries SELECT NULL, 'closing', day, 'Closed.', NULL FROM old_closure;

INSERT INTO study SELECT 1, prior, group_columns, created_by FROM old_study;
INSERT INTO designs SELECT design, 1, after_batch, change, study_file FROM old_designs;
INSERT INTO cases (position, entry, case_id, group_id)
    SELECT position, 1, case_id, group_id FROM old_cases JOIN groups ON name = group_name;
INSERT INTO decisions SELECT batch, coalesce(entry, 1), batch, old_batches.day, risk, 0
    FROM old_batches LEFT JOIN entries ON kind = 'assignment' AND entries.day = old_batches.day;
INSERT INTO probabilities SELECT decisions.entry, decision, group_id, amount, NULL, probability
    FROM old_probabilities JOIN decisions USING (batch) JOIN groups ON name = group_name
    ORDER BY old_probabilities.rowid;
INSERT INTO offers (entry, decision, position, name)
    SELECT entry, decision, position, amount FROM old_offers JOIN decisions USING (batch)
    ORDER BY batch, position;
INSERT INTO imports SELECT coalesce(entry, 1), after_batch, as_of, as_of FROM old_imports
    LEFT JOIN entries ON kind = 'import date' AND import = (SELECT max(import) FROM old_imports)
    ORDER BY import;
INSERT INTO outcomes
    SELECT 1, position, outcome, code, day, overrules, reason, NULL, NULL FROM old_outcomes
    ORDER BY entry;
INSERT INTO claims SELECT 1, position FROM old_claims;
INSERT INTO payments SELECT 1, position, payout, day, 1 FROM old_payments ORDER BY payout, position;
INSERT INTO deliveries SELECT DISTINCT 1, payout FROM old_payments;
INSERT INTO closures SELECT entry, day FROM entries WHERE kind = 'closing';
"""
_FROM_FORMAT_2 = """
ALTER TABLE outcomes ADD COLUMN zones TEXT;
ALTER TABLE outcomes ADD COLUMN time REAL;
ALTER TABLE payout_files ADD COLUMN part INTEGER NOT NULL DEFAULT 1;
DROP TRIGGER offered_once;
DROP TRIGGER paid_once;
"""
# These formats' corrections void every row up to the day of the last export. If the case had shown
# no complete, that can only hide a true one.
_NARROW_CORRECTIONS = """
UPDATE outcomes SET overrules = '0001-01-01' WHERE overrules NOT NULL AND position NOT IN (
    SELECT position FROM outcomes WHERE outcome = 'complete' AND overrules IS NULL
    UNION SELECT position FROM claims
)
"""


def migrate(database: sqlite3.Connection, version: int) -> None:
    """Change a ledger of format `version` into the present format."""
    if version == 1:
        _from_format_1(database)
    else:
        database.executescript(_FROM_FORMAT_2)
    database.execute("DROP TRIGGER outcomes_no_UPDATE")
    database.execute(_NARROW_CORRECTIONS)
    _note_zones(database)
    create_tables(database)
    Entry(database, last_entry(database)).add_row("migrations")


def _note_zones(database: sqlite3.Connection) -> None:
    """Mark each imported row with the time zone that the study had when it was read."""
    statement, noted = "UPDATE outcomes SET zones = ? WHERE entry >= ? AND overrules IS NULL", None
    for design in read(database, "designs").itertuples():
        if (key := zones_key(None, study_in(design.study_file).timezone)) != noted:
            database.execute(statement, [noted := key, design.entry])


def _from_format_1(database: sqlite3.Connection) -> None:
    """Set the old tables aside, copy their rows into new ones, and drop them."""
    old_tables = table_names(database)
    triggers = database.execute("SELECT name FROM sqlite_schema WHERE type = 'trigger'").fetchall()
    for (trigger,) in triggers:
        database.execute(f'DROP TRIGGER "{trigger}"')
    for table in old_tables:
        database.execute(f'ALTER TABLE "{table}" RENAME TO "old_{table}"')
    create_tables(database)

    entry = Entry.new(database, "creation", "Created, and run so far, by an earlier release.")
    (text,) = database.execute("SELECT study_file FROM old_designs ORDER BY design").fetchone()
    (columns,) = database.execute("SELECT group_columns FROM old_study").fetchone()
    names = list(study_in(text).groups)
    levels = _levels(names, len(json.loads(columns)))
    entry.add_rows("groups", group_id=range(len(names)), name=names, levels=levels)
    database.executescript(_FROM_FORMAT_1)
    for table in reversed(old_tables):  # each refers only to earlier ones
        database.execute(f'DROP TABLE "old_{table}"')


def _levels(names: list[str], columns: int) -> list[str]:
    """Each group's levels as JSON, from the joined labels that were all format 1 kept.

    The labels that split in only one way explain the others.
    """
    plain = filter(None, (from_label(name, [()] * columns) for name in names))
    known = list(zip(*plain, strict=True)) or [()] * columns
    return [json.dumps(from_label(name, known)) for name in names]
