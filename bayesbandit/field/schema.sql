-- A ledger, format 1. Dates are YYYY-MM-DD and money is decimal text. Rows are only ever added.
CREATE TABLE study (
    prior TEXT NOT NULL,            -- the text of a prior file
    group_columns TEXT NOT NULL,    -- a JSON list: the frame's columns that made the groups
    created_by TEXT NOT NULL
);
-- The first row is the design as created. Each amendment adds the whole design again.
CREATE TABLE designs (
    design INTEGER PRIMARY KEY,
    after_batch INTEGER NOT NULL,
    change TEXT NOT NULL,
    study_file TEXT NOT NULL
);
CREATE TABLE cases (
    position INTEGER PRIMARY KEY,
    case_id TEXT NOT NULL UNIQUE,
    group_name TEXT NOT NULL
);
CREATE TABLE batches (
    batch INTEGER PRIMARY KEY,
    day TEXT NOT NULL UNIQUE,
    risk REAL NOT NULL,             -- the part of the overspend risk that it used
    budget TEXT NOT NULL            -- and the budget that this risk is about
);
CREATE TABLE probabilities (
    batch INTEGER NOT NULL REFERENCES batches,
    group_name TEXT NOT NULL,
    amount TEXT NOT NULL,
    probability REAL NOT NULL,
    PRIMARY KEY (batch, group_name, amount)
);
CREATE TABLE offers (
    position INTEGER PRIMARY KEY REFERENCES cases,
    batch INTEGER NOT NULL REFERENCES batches,
    amount TEXT NOT NULL
);
CREATE TABLE imports (
    import INTEGER PRIMARY KEY,
    after_batch INTEGER NOT NULL,
    as_of TEXT NOT NULL
);
-- A case's last row is its outcome.
CREATE TABLE outcomes (
    entry INTEGER PRIMARY KEY,
    position INTEGER NOT NULL REFERENCES offers,
    outcome TEXT NOT NULL,
    code TEXT NOT NULL,             -- the AAPOR disposition code, if one was given
    day TEXT NOT NULL,
    overrules TEXT,                 -- set by a correction: imported rows up to this date are void
    reason TEXT
);
-- Completes that an import skipped. Their money is held until they are recorded or corrected.
CREATE TABLE claims (
    position INTEGER PRIMARY KEY REFERENCES offers
);
CREATE TABLE payments (
    position INTEGER PRIMARY KEY REFERENCES offers,
    payout INTEGER NOT NULL,
    day TEXT NOT NULL
);
CREATE TABLE closure (
    day TEXT NOT NULL
);
