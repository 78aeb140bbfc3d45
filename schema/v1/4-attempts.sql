-- Attempts as they were declared. The views that score them follow.

CREATE TABLE attempt_log (
    id             INTEGER PRIMARY KEY,
    run_id         INTEGER NOT NULL REFERENCES runs,
    label          TEXT NOT NULL,
    -- For a whole run, the columns from here on are NULL and the run's own apply.
    round          TEXT,
    agent          TEXT,
    controls       TEXT,
    note           TEXT,
    command        TEXT,
    command_status INTEGER,
    started_at     TEXT,
    ended_at       TEXT,
    first_period   INTEGER,  -- a window covers these periods of `activity`
    last_period    INTEGER   -- NULL while it is open, or if it was never closed
);
CREATE INDEX attempt_log_by_run ON attempt_log (run_id);

