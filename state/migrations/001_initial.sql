-- How each target was last reached, so that commands work without the files.
CREATE TABLE targets (
    serial    INTEGER PRIMARY KEY AUTOINCREMENT,
    name      TEXT NOT NULL,
    endpoint  TEXT NOT NULL,
    driver    TEXT NOT NULL,
    host      TEXT NOT NULL,
    context   TEXT NOT NULL,
    namespace TEXT NOT NULL,
    UNIQUE (name, endpoint)
) STRICT;

-- What each key of the files last stood for.
CREATE TABLE keys (
    key      TEXT PRIMARY KEY,
    target   TEXT NOT NULL,
    endpoint TEXT NOT NULL,
    name     TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- One row for each native ID that a hold has been seen to bind. record is the hold as
-- JSON, and state its rank: 0 Active, 1 Released, 2 Closed.
CREATE TABLE holds (
    endpoint  TEXT NOT NULL,
    name      TEXT NOT NULL,
    hold_id   TEXT NOT NULL,
    native_id TEXT NOT NULL,
    target    TEXT NOT NULL,
    state     INTEGER NOT NULL CHECK (state BETWEEN 0 AND 2),
    record    TEXT NOT NULL,
    PRIMARY KEY (name, hold_id, endpoint, native_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX holds_by_native_id ON holds (native_id);

CREATE TRIGGER holds_are_kept BEFORE DELETE ON holds
BEGIN SELECT RAISE(ABORT, 'a hold is never removed'); END;

-- A row whose outcome is 'open' is an intent. time is in Unix seconds, and event is JSON.
CREATE TABLE history (
    serial    INTEGER PRIMARY KEY AUTOINCREMENT,
    time      INTEGER NOT NULL,
    endpoint  TEXT NOT NULL,
    name      TEXT NOT NULL,
    native_id TEXT NOT NULL,
    action    TEXT NOT NULL,
    outcome   TEXT NOT NULL,
    event     TEXT NOT NULL
) STRICT;
CREATE INDEX intents ON history (endpoint, name) WHERE outcome = 'open';

-- The last transition that was seen through, kept apart so that pruning leaves it.
CREATE TABLE last_transitions (
    endpoint TEXT NOT NULL,
    name     TEXT NOT NULL,
    action   TEXT NOT NULL,
    PRIMARY KEY (endpoint, name)
) STRICT, WITHOUT ROWID;
