-- This migration only adds. Earlier versions still open the database, and SQLite keeps
-- what is added up to date when they write.

-- One row: how many migrations the database has had.
CREATE TABLE migrations (applied INTEGER NOT NULL) STRICT;
INSERT INTO migrations VALUES (2);

CREATE INDEX open_holds ON holds (name, hold_id) WHERE state < 2;

-- The history's index, in the order of time. An index on history itself would have to be
-- built in one transaction, which on a long history locks holds out for seconds. This table
-- starts empty, and is filled in batches. time is in Unix seconds, and nanos is the rest.
CREATE TABLE timeline (
    serial    INTEGER PRIMARY KEY,
    time      INTEGER NOT NULL,
    nanos     INTEGER NOT NULL,
    name      TEXT NOT NULL,
    native_id TEXT NOT NULL,
    hold_id   TEXT
) STRICT;
CREATE INDEX timeline_by_time ON timeline (time, nanos);
CREATE INDEX timeline_by_name ON timeline (name, time, nanos);
CREATE INDEX timeline_by_native_id ON timeline (native_id, time, nanos);
CREATE INDEX timeline_by_hold_id ON timeline (hold_id, time, nanos) WHERE hold_id IS NOT NULL;

-- One row: the events up to this serial have yet to be put in the timeline.
CREATE TABLE timeline_backlog (serial INTEGER NOT NULL) STRICT;
INSERT INTO timeline_backlog SELECT coalesce(max(serial), 0) FROM history;

-- In a time such as 2027-01-02T03:04:05.678Z, the fraction begins at the 20th character.
CREATE TRIGGER timeline_follows_insert AFTER INSERT ON history
BEGIN
    INSERT OR REPLACE INTO timeline VALUES (
        new.serial, new.time,
        iif(substr(new.event ->> 'time', 20, 1) = '.', CAST(round(substr(new.event ->> 'time', 20) * 1e9) AS INTEGER), 0),
        new.name, new.native_id, new.event ->> 'holdId');
END;

CREATE TRIGGER timeline_follows_delete AFTER DELETE ON history
BEGIN DELETE FROM timeline WHERE serial = old.serial; END;
