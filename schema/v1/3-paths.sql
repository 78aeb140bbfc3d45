-- The allowed-path table, which users edit, and the copy that each judgement keeps.

CREATE TABLE allowed_paths (
    id          INTEGER PRIMARY KEY,
    kind        TEXT NOT NULL,
    exception   INTEGER NOT NULL DEFAULT 0,
    proto       TEXT,
    destination TEXT,
    ports       TEXT,
    label       TEXT,
    note        TEXT,
    address     TEXT,
    uid         INTEGER,
    from_cidr   TEXT
);

CREATE TABLE judged_paths (
    run_id    INTEGER NOT NULL REFERENCES runs,
    judgement INTEGER NOT NULL,  -- judgements.number
    position  INTEGER NOT NULL,
    line      TEXT NOT NULL,     -- the row as a line of an allow file
    PRIMARY KEY (run_id, judgement, position)
) WITHOUT ROWID;

