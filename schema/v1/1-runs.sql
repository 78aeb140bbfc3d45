-- Runs, and what each knows about its own completeness.
-- Times are ISO 8601 in UTC to the microsecond, and addresses are RFC 5952 text.

CREATE TABLE runs (
    id             INTEGER PRIMARY KEY,
    uuid           TEXT NOT NULL UNIQUE,        -- the run's identity across merges
    host           TEXT NOT NULL,
    source         TEXT NOT NULL,               -- 'run', 'watch', or the files that were read
    live           INTEGER NOT NULL CHECK (live IN (0, 1)),
    round          TEXT,
    agent          TEXT,
    controls       TEXT,
    note           TEXT,
    command        TEXT,                        -- what `run` started, quoted for a shell
    command_status INTEGER,                     -- its exit status, or 128 plus the signal
    started_at     TEXT,                        -- for files, the packets' times
    ended_at       TEXT,
    frames         INTEGER NOT NULL DEFAULT 0,  -- every packet record
    frames_out     INTEGER NOT NULL DEFAULT 0,  -- those that crossed: sum(flows.packets_out)
    dropped        INTEGER NOT NULL DEFAULT 0,  -- lost before the sensor could read them
    coverage       TEXT NOT NULL DEFAULT '',    -- what was watched, and with which means
    ruleset        TEXT,                        -- the firewall's rules, where they could be read
    sensor_version TEXT NOT NULL,
    first_flow_id  INTEGER NOT NULL,            -- while it is running, the ids from here are its own
    judgement      INTEGER NOT NULL DEFAULT 1,  -- the judgements.number that flows now hold
    result         TEXT NOT NULL DEFAULT 'running'
                   CHECK (result IN ('running', 'leaks', 'inconclusive', 'clean'))
);

-- Each time a run was judged. Number 1 is the judgement made while it was recorded.
CREATE TABLE judgements (
    run_id    INTEGER NOT NULL REFERENCES runs,
    number    INTEGER NOT NULL,
    judged_at TEXT NOT NULL,
    trust_sni INTEGER NOT NULL CHECK (trust_sni IN (0, 1)),
    result    TEXT,                             -- runs.result under it, once a later one replaced it
    PRIMARY KEY (run_id, number)
) WITHOUT ROWID;

-- What the capture may have missed, whatever the table says. See also the view `gaps`.
CREATE TABLE capture_gaps (
    run_id INTEGER NOT NULL REFERENCES runs,
    kind   TEXT NOT NULL,
    detail TEXT NOT NULL,
    period INTEGER NOT NULL,                    -- as in `activity`; 0 outside windows, -1 throughout
    count  INTEGER NOT NULL,
    PRIMARY KEY (run_id, kind, detail, period)
) WITHOUT ROWID;

-- Bounds that were reached without harm to any verdict, such as the caps on evidence.
CREATE TABLE limits_reached (
    run_id INTEGER NOT NULL REFERENCES runs,
    kind   TEXT NOT NULL,
    detail TEXT NOT NULL,
    count  INTEGER NOT NULL,
    PRIMARY KEY (run_id, kind, detail)
) WITHOUT ROWID;

-- The host's own addresses, whose PTR lookups are allowed from `frame` on.
CREATE TABLE own_addresses (
    run_id INTEGER NOT NULL REFERENCES runs,
    prefix TEXT NOT NULL,
    frame  INTEGER NOT NULL,
    PRIMARY KEY (run_id, prefix)
) WITHOUT ROWID;

-- The canaries that a run searched for. Their values are not stored.
CREATE TABLE canaries (
    run_id INTEGER NOT NULL REFERENCES runs,
    label  TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    bytes  INTEGER NOT NULL,
    PRIMARY KEY (run_id, label, sha256)
) WITHOUT ROWID;

