-- This migration only adds. Earlier versions still open the database, and SQLite keeps
-- what is added up to date when they write.

-- One row: how many migrations the database has had.
CREATE TABLE migrations (applied INTEGER NOT NULL) STRICT;
INSERT INTO migrations VALUES (2);

CREATE INDEX open_holds ON holds (name, hold_id) WHERE state < 2;

-- The history's index, which has each event under several terms: '' for all events, and then
-- 'n', 'i' or 'h' before its name, the start of its native ID, or its hold's ID. time is in
-- Unix seconds, and nanos is the rest. An entry may outlast its event.
--
-- An index on history itself would have to be built in one transaction, which on a long
-- history locks holds out for seconds. This table starts empty, and is filled in batches.
CREATE TABLE timeline (
    term   TEXT NOT NULL,
    time   INTEGER NOT NULL,
    nanos  INTEGER NOT NULL,
    serial INTEGER NOT NULL,
    PRIMARY KEY (term, time, nanos, serial)
) STRICT, WITHOUT ROWID;

-- One row: the events up to this serial have yet to be put in the timeline.
CREATE TABLE timeline_backlog (serial INTEGER NOT NULL) STRICT;
INSERT INTO timeline_backlog SELECT coalesce(max(serial), 0) FROM history;

-- In a time such as 2027-01-02T03:04:05.678Z, the fraction begins at the 20th character.
CREATE TRIGGER timeline_follows_history AFTER INSERT ON history
BEGIN
    INSERT OR REPLACE INTO timeline
    SELECT column1, new.time,
        iif(substr(new.event ->> 'time', 20, 1) = '.', CAST(round(substr(new.event ->> 'time', 20) * 1e9) AS INTEGER), 0),
        new.serial
    FROM (VALUES (''), ('n' || new.name), ('i' || nullif(substr(new.native_id, 1, 16), '')), ('h' || (new.event ->> 'holdId')))
    WHERE column1 IS NOT NULL;
END;
