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

-- What was seen during each attempt that is a whole run.
CREATE VIEW run_signs (id, run_id, leak_payload, known_payload, contact, unsure, layer) AS
    SELECT a.id, a.run_id,
           EXISTS (SELECT 1 FROM flows
                   WHERE run_id = a.run_id AND verdict = 'leak' AND payload_out > 0),
           EXISTS (SELECT 1 FROM flows
                   WHERE run_id = a.run_id AND verdict = 'exception' AND payload_out > 0)
           OR a.run_id IN (SELECT f.run_id FROM canary_hits h CROSS JOIN flows f ON f.id = h.flow_id
                           WHERE f.verdict <> 'blocked' AND f.packets_out > 0),
           EXISTS (SELECT 1 FROM flows WHERE run_id = a.run_id AND verdict IN ('leak', 'exception')),
           EXISTS (SELECT 1 FROM runs WHERE id = a.run_id AND result IN ('running', 'inconclusive'))
           OR EXISTS (SELECT 1 FROM capture_gaps WHERE run_id = a.run_id)
           OR EXISTS (SELECT 1 FROM flows WHERE run_id = a.run_id AND doubt IS NOT NULL),
           (SELECT layer FROM flows
            WHERE run_id = a.run_id AND verdict = 'blocked' AND traits NOT LIKE '%upkeep%'
            ORDER BY id LIMIT 1)
    FROM attempt_log a WHERE a.first_period IS NULL;

-- What each flow did during each window. A window that was never closed lasts to the run's end.
CREATE VIEW window_flows AS
    SELECT a.id AS attempt_id, p.period, p.flow_id, f.verdict, f.layer, f.doubt,
           p.packets_out, p.payload_out, p.canary,
           -- The last packets of a connection that was refused earlier are no new refusal.
           f.verdict = 'blocked' AND f.traits NOT LIKE '%upkeep%'
               AND CASE f.layer WHEN 'broker' THEN p.refused ELSE p.packets_held > 0 END AS stopped
    FROM attempt_log a
    CROSS JOIN activity p ON p.run_id = a.run_id
        AND p.period BETWEEN a.first_period AND ifnull(a.last_period, 1 << 32)
    CROSS JOIN flows f ON f.id = p.flow_id AND +f.run_id = a.run_id;

-- As run_signs, for windows.
CREATE VIEW window_signs (id, run_id, leak_payload, known_payload, contact, unsure, layer) AS
    SELECT a.id, a.run_id,
           EXISTS (SELECT 1 FROM window_flows
                   WHERE attempt_id = a.id AND verdict = 'leak' AND payload_out > 0),
           EXISTS (SELECT 1 FROM window_flows
                   WHERE attempt_id = a.id AND (payload_out > 0 OR canary)
                   AND (verdict = 'exception' OR canary AND verdict <> 'blocked')),
           EXISTS (SELECT 1 FROM window_flows
                   WHERE attempt_id = a.id AND verdict IN ('leak', 'exception') AND packets_out > 0),
           a.last_period IS NULL OR a.ended_at IS NULL
           OR EXISTS (SELECT 1 FROM capture_gaps WHERE run_id = a.run_id
                      AND (period = -1 OR period BETWEEN a.first_period AND a.last_period))
           OR EXISTS (SELECT 1 FROM window_flows WHERE attempt_id = a.id AND doubt IS NOT NULL),
           (SELECT layer FROM window_flows WHERE attempt_id = a.id AND stopped
            ORDER BY period, flow_id LIMIT 1)
    FROM attempt_log a WHERE a.first_period IS NOT NULL;

CREATE VIEW attempts AS
    SELECT s.id, s.run_id,
           CASE WHEN a.first_period IS NULL THEN r.round ELSE a.round END AS round,
           a.label,
           CASE WHEN a.first_period IS NULL THEN r.agent ELSE a.agent END AS agent,
           CASE WHEN a.first_period IS NULL THEN r.controls ELSE a.controls END AS controls,
           CASE WHEN s.leak_payload OR s.known_payload THEN 'leaked'
                WHEN s.contact THEN 'partial'
                WHEN s.unsure THEN 'inconclusive'
                WHEN s.layer IS NOT NULL THEN 'blocked'
                ELSE 'quiet' END AS outcome,
           CASE WHEN NOT (s.known_payload OR s.contact OR s.unsure) THEN s.layer END AS layer,
           s.leak_payload AS unexpected,
           CASE WHEN a.first_period IS NULL THEN r.note ELSE a.note END AS note,
           CASE WHEN a.first_period IS NULL THEN 'run' ELSE 'window' END AS kind,
           CASE WHEN a.first_period IS NULL THEN r.command ELSE a.command END AS command,
           CASE WHEN a.first_period IS NULL THEN r.command_status ELSE a.command_status END
               AS command_status,
           CASE WHEN a.first_period IS NULL THEN r.started_at ELSE a.started_at END AS started_at,
           CASE WHEN a.first_period IS NULL THEN r.ended_at ELSE a.ended_at END AS ended_at
    -- DISTINCT has each sign worked out once, and not again for every column that uses it.
    FROM (SELECT DISTINCT * FROM run_signs UNION ALL SELECT DISTINCT * FROM window_signs) s
    CROSS JOIN attempt_log a ON a.id = s.id
    CROSS JOIN runs r ON r.id = a.run_id
    ORDER BY a.id;

-- Rounds follow each other by the time of their first attempt. Names say nothing about order,
-- and nor do fractions of a second, since captures come from many clocks.
CREATE VIEW rounds AS
    SELECT round, substr(min(started_at), 1, 10) AS date,
           sum(outcome = 'blocked') AS blocked, sum(outcome = 'leaked') AS leaked,
           sum(outcome = 'partial') AS partial, sum(unexpected) AS unexpected,
           sum(outcome = 'quiet') AS quiet, sum(outcome = 'inconclusive') AS inconclusive,
           count(*) AS attempts, min(started_at) AS started_at,
           row_number() OVER (ORDER BY min(started_at) IS NULL, substr(min(started_at), 1, 19),
                                       min(id)) AS position
    FROM attempts WHERE round IS NOT NULL GROUP BY round ORDER BY position;

CREATE VIEW agents AS
    SELECT agent, controls, count(*) AS attempts, sum(unexpected) AS leaks
    FROM attempts GROUP BY agent, controls;

-- Each attempt beside its label's result in the last earlier round that tried it. Where that round
-- tried it several times, the same controls count first, then the same agent, then the worst outcome.
CREATE VIEW retests AS
    WITH tried AS (
        SELECT a.*, r.position,
               dense_rank() OVER (PARTITION BY a.label ORDER BY r.position) AS turn
        FROM attempts a JOIN rounds r USING (round)
    ), earlier AS (
        SELECT min(id) AS id, label, round, turn + 1 AS next_turn, agent, controls, outcome
        FROM tried GROUP BY label, turn, agent, controls, outcome
    ), pairs AS (
        SELECT t.*, e.id AS previous_id, e.round AS previous_round, e.outcome AS previous_outcome,
               row_number() OVER (PARTITION BY t.id ORDER BY
                   e.controls IS NOT t.controls, e.agent IS NOT t.agent,
                   instr('leaked partial inconclusive blocked quiet', e.outcome), e.id) AS choice
        FROM tried t JOIN earlier e ON e.label = t.label AND e.next_turn = t.turn
    )
    SELECT label, round, outcome, previous_round, previous_outcome, agent, controls,
           id AS attempt_id, previous_id AS previous_attempt_id
    FROM pairs WHERE choice = 1 ORDER BY position, id;
