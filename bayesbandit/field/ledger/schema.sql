-- A ledger, format 3. Dates are YYYY-MM-DD and money is decimal text. Rows are only ever added.

-- Each command that changes the study makes one entry, and its rows below point to that entry.
CREATE TABLE IF NOT EXISTS entries (
    entry INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    day TEXT,                       -- the date that the command was given, if it takes one
    summary TEXT NOT NULL,
    undoes INTEGER UNIQUE REFERENCES entries
);
-- Only the rows of these entries count.
CREATE VIEW IF NOT EXISTS standing AS
    SELECT entry FROM entries WHERE entry NOT IN (SELECT undoes FROM entries WHERE undoes NOT NULL);

CREATE TABLE IF NOT EXISTS study (
    entry INTEGER NOT NULL REFERENCES entries,
    prior TEXT NOT NULL,            -- the text of a prior file
    group_columns TEXT NOT NULL,    -- a JSON list: the frame's columns that made the groups
    created_by TEXT NOT NULL
);
-- In the order of the study file. What the groups are weighted to is part of the design.
CREATE TABLE IF NOT EXISTS groups (
    group_id INTEGER PRIMARY KEY,
    entry INTEGER NOT NULL REFERENCES entries,
    name TEXT NOT NULL UNIQUE,
    levels TEXT NOT NULL            -- a JSON list, one for each group column; null if unknown
);
-- The first row is the design as created. Each amendment adds the whole design again.
CREATE TABLE IF NOT EXISTS designs (
    design INTEGER PRIMARY KEY,
    entry INTEGER NOT NULL REFERENCES entries,
    after_batch INTEGER NOT NULL,
    change TEXT NOT NULL,
    study_file TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS cases (
    position INTEGER PRIMARY KEY,
    entry INTEGER NOT NULL REFERENCES entries,
    case_id TEXT NOT NULL,
    group_id INTEGER NOT NULL REFERENCES groups,
    household INTEGER,              -- a hash of its name; null for someone who lives alone
    weight REAL NOT NULL DEFAULT 1  -- the design weight
);
-- Cases that opted out of any further offer.
CREATE TABLE IF NOT EXISTS withdrawals (
    entry INTEGER NOT NULL REFERENCES entries,
    position INTEGER NOT NULL REFERENCES cases
);
-- 16 bits of a hash of a contact detail, for some cases: see contacts/checksums.py.
CREATE TABLE IF NOT EXISTS fingerprints (
    entry INTEGER NOT NULL REFERENCES entries,
    detail TEXT NOT NULL,
    positions BLOB NOT NULL,        -- little-endian, four bytes each
    prints BLOB NOT NULL            -- and two bytes each
);
CREATE TABLE IF NOT EXISTS decisions (
    decision INTEGER PRIMARY KEY,
    entry INTEGER NOT NULL REFERENCES entries,
    batch INTEGER NOT NULL,
    day TEXT NOT NULL,
    risk REAL NOT NULL,             -- the part of the overspend risk that it used
    closed INTEGER NOT NULL         -- how many batches' windows were known to have closed
);
CREATE TABLE IF NOT EXISTS probabilities (
    entry INTEGER NOT NULL REFERENCES entries,
    decision INTEGER NOT NULL REFERENCES decisions,
    group_id INTEGER NOT NULL REFERENCES groups,
    name TEXT NOT NULL,             -- of one of the design's first offers or follow-ups
    selection REAL,                 -- a waiting case's chance of any offer; null if unknown
    probability REAL NOT NULL       -- and then of this one
);
CREATE TABLE IF NOT EXISTS offers (
    offer INTEGER PRIMARY KEY,
    entry INTEGER NOT NULL REFERENCES entries,
    decision INTEGER NOT NULL REFERENCES decisions,
    position INTEGER NOT NULL REFERENCES cases,
    attempt INTEGER NOT NULL DEFAULT 1,  -- 2 for a second offer to the same case
    name TEXT NOT NULL,
    chances TEXT                    -- a JSON list: a household's own probabilities
);
-- Each of the study's reminders that went out on some date, with its terms at the time.
CREATE TABLE IF NOT EXISTS mailings (
    mailing INTEGER PRIMARY KEY,
    entry INTEGER NOT NULL REFERENCES entries,
    date TEXT NOT NULL,
    day INTEGER NOT NULL,           -- after the offer, as planned
    name TEXT NOT NULL,
    cost TEXT NOT NULL,             -- for each case
    export_lag INTEGER NOT NULL     -- the days before it of which no outcome was known
);
CREATE TABLE IF NOT EXISTS reminders (
    entry INTEGER NOT NULL REFERENCES entries,
    mailing INTEGER NOT NULL REFERENCES mailings,
    position INTEGER NOT NULL REFERENCES cases
);
CREATE TABLE IF NOT EXISTS imports (
    entry INTEGER NOT NULL REFERENCES entries,
    after_batch INTEGER NOT NULL,
    as_of TEXT NOT NULL,
    heard_through TEXT NOT NULL     -- all outcomes before this day are in; earlier if it was stale
);
-- A case's last row is its outcome.
CREATE TABLE IF NOT EXISTS outcomes (
    entry INTEGER NOT NULL REFERENCES entries,
    position INTEGER NOT NULL REFERENCES cases,
    outcome TEXT NOT NULL,
    code TEXT NOT NULL,             -- the AAPOR disposition code, if one was given
    day TEXT NOT NULL,
    -- Set by a correction, which voids the rows seen before it. Earlier formats did not keep
    -- all of those, so their corrections also void any row dated up to this day.
    overrules TEXT,
    reason TEXT,                    -- for a correction, or for not taking a platform's word
    zones TEXT,                     -- EXPORT>STUDY, as set when its time was read; null for a date
    time REAL                       -- of an outcome that was reported live
);
-- Imported rows that did not become an outcome, once each. A correction must know that they were
-- seen. The money for a complete among them is held until its case has one, or is corrected.
CREATE TABLE IF NOT EXISTS unused_rows (
    entry INTEGER NOT NULL REFERENCES entries,
    position INTEGER NOT NULL REFERENCES cases,
    outcome TEXT NOT NULL,
    code TEXT NOT NULL,
    day TEXT NOT NULL,
    zones TEXT
);
-- Completes that an import skipped, as earlier formats kept them: without their rows.
CREATE TABLE IF NOT EXISTS claims (
    entry INTEGER NOT NULL REFERENCES entries,
    position INTEGER NOT NULL REFERENCES cases
);
-- Skipped completes whose id is no invited case's. The last row has all that are still unsettled.
CREATE TABLE IF NOT EXISTS unknown_ids (
    entry INTEGER NOT NULL REFERENCES entries,
    ids TEXT NOT NULL               -- a JSON object: for each id, what tells its file when it comes again
);
-- A case's second payment tops its first up to the promise of another attempt.
CREATE TABLE IF NOT EXISTS payments (
    entry INTEGER NOT NULL REFERENCES entries,
    position INTEGER NOT NULL REFERENCES cases,
    payout INTEGER NOT NULL,
    day TEXT NOT NULL,
    attempt INTEGER NOT NULL        -- the offer whose promise was paid
);
-- Where a payout was about to be written, and the SHA-256 of that file.
CREATE TABLE IF NOT EXISTS payout_files (
    entry INTEGER NOT NULL REFERENCES entries,
    payout INTEGER NOT NULL,
    file TEXT NOT NULL,
    digest TEXT NOT NULL,
    part INTEGER NOT NULL DEFAULT 1 -- a service may need several files; the first is named last
);
-- Payouts that did reach a file, a screen or a program.
CREATE TABLE IF NOT EXISTS deliveries (
    entry INTEGER NOT NULL REFERENCES entries,
    payout INTEGER PRIMARY KEY
);
CREATE TABLE IF NOT EXISTS closures (
    entry INTEGER NOT NULL REFERENCES entries,
    day TEXT NOT NULL
);

-- The last entry that was made in an earlier format.
CREATE TABLE IF NOT EXISTS migrations (
    entry INTEGER NOT NULL REFERENCES entries
);

-- The right day of an earlier entry's batch, import or closure.
CREATE TABLE IF NOT EXISTS redatings (
    entry INTEGER NOT NULL REFERENCES entries,
    mends INTEGER NOT NULL REFERENCES entries,
    day TEXT NOT NULL
);

-- A study of arrivals. Times are seconds since 1970, in UTC. What a survey's own calls add belongs
-- to entry 1, and so cannot be undone. Each arrival is a case, and has an offer unless turned away.
CREATE TABLE IF NOT EXISTS arrivals (
    position INTEGER PRIMARY KEY REFERENCES cases,
    entry INTEGER NOT NULL REFERENCES entries,
    time REAL NOT NULL,
    by_clock INTEGER NOT NULL,      -- 0 if that was not the real time, as in a rehearsal
    selection REAL NOT NULL,        -- its chance of any offer
    probability REAL                -- and then of the one that it got
);
-- How long each decision serves.
CREATE TABLE IF NOT EXISTS periods (
    decision INTEGER PRIMARY KEY REFERENCES decisions,
    entry INTEGER NOT NULL REFERENCES entries,
    time REAL NOT NULL,
    after_position INTEGER NOT NULL,
    size INTEGER NOT NULL,          -- in arrivals
    knew_entry INTEGER NOT NULL     -- any later entry ends it
);
-- Ids that count for nothing.
CREATE TABLE IF NOT EXISTS tests (
    entry INTEGER NOT NULL REFERENCES entries,
    case_id TEXT NOT NULL
);
-- Those who came while the study was paused or closed.
CREATE TABLE IF NOT EXISTS visits (
    entry INTEGER NOT NULL REFERENCES entries,
    time REAL NOT NULL
);
-- The last row says whether the study recruits.
CREATE TABLE IF NOT EXISTS recruiting (
    entry INTEGER NOT NULL REFERENCES entries,
    time REAL NOT NULL,
    status TEXT NOT NULL            -- open, paused or closed
);
-- An import has the outcomes of all arrivals up to this one.
CREATE TABLE IF NOT EXISTS coverage (
    entry INTEGER NOT NULL REFERENCES entries,
    position INTEGER NOT NULL REFERENCES cases
);

-- The last line of defence for the two things that must never happen twice.
CREATE INDEX IF NOT EXISTS offers_by_case ON offers (position);
CREATE TRIGGER IF NOT EXISTS offered_once BEFORE INSERT ON offers WHEN EXISTS (
    SELECT 1 FROM offers WHERE position = NEW.position AND attempt = NEW.attempt
    AND NOT EXISTS (SELECT 1 FROM entries WHERE undoes = offers.entry)
) BEGIN SELECT RAISE(ABORT, 'this case has had this offer already'); END;
CREATE INDEX IF NOT EXISTS payments_by_case ON payments (position);
CREATE TRIGGER IF NOT EXISTS paid_once BEFORE INSERT ON payments WHEN EXISTS (
    SELECT 1 FROM payments WHERE position = NEW.position AND attempt = NEW.attempt
    AND NOT EXISTS (SELECT 1 FROM entries WHERE undoes = payments.entry)
) BEGIN SELECT RAISE(ABORT, 'this case has been paid already'); END;
