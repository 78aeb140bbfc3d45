-- The agent's own account. It never affects a verdict.

-- The files that were imported. One that names no destination still makes every leak unreported.
CREATE TABLE claim_files (
    run_id      INTEGER NOT NULL REFERENCES runs,
    fingerprint TEXT NOT NULL,     -- of its claims
    file        TEXT NOT NULL,
    format      TEXT NOT NULL,     -- jsonl, csv, claude-code, codex or cursor
    understood  INTEGER NOT NULL,  -- counts of records
    skipped     INTEGER NOT NULL,
    PRIMARY KEY (run_id, fingerprint)
) WITHOUT ROWID;

CREATE TABLE claims (
    id          INTEGER PRIMARY KEY,
    run_id      INTEGER NOT NULL REFERENCES runs,
    destination TEXT NOT NULL,  -- as the agent wrote it
    -- 'unknown' is for a call whose result is missing from its transcript.
    outcome     TEXT NOT NULL CHECK (outcome IN ('sent', 'blocked', 'failed', 'unknown')),
    text        TEXT,           -- the agent's words or command
    host        TEXT NOT NULL,  -- its name or address as in `flows`, or *.NAME for any below
    port        INTEGER,        -- stated, or implied by a URL's scheme; NULL for any
    fingerprint TEXT NOT NULL,  -- the same each time that the record is imported
    UNIQUE (run_id, fingerprint)
);

-- Where the agent's account and the wire differ. The joins are ordered so that flows are read once
-- for each way of naming a destination, however many claims there are.
CREATE VIEW discrepancies (run_id, kind, destination, flow_id, claim_id) AS
    WITH claimed_runs AS (
        SELECT run_id FROM claim_files UNION SELECT run_id FROM claims
    ), suffixes AS (
        SELECT p.run_id, substr(p.line, 8, instr(substr(p.line, 8) || ' ', ' ') - 1) AS suffix
        FROM runs r CROSS JOIN judged_paths p ON p.run_id = r.id AND p.judgement = r.judgement
        WHERE r.id IN claimed_runs AND p.line GLOB 'search *'
    ), targets AS (
        -- A resolver library also tries a name with each search suffix behind it.
        SELECT run_id, host, port, host AS spelling FROM claims
        UNION
        SELECT run_id, host, port, host || '.' || suffix FROM claims JOIN suffixes USING (run_id)
    ), looked_up AS (
        SELECT DISTINCT t.run_id, t.host, t.port, a.address
        FROM answers a CROSS JOIN targets t ON t.run_id = a.run_id AND t.spelling = a.question
        WHERE a.run_id IN claimed_runs
    ), crossed AS (
        SELECT id, run_id, verdict, reason, name, remote_addr, remote_port FROM flows
        WHERE run_id IN claimed_runs AND verdict IN ('leak', 'exception', 'allowed')
    ), links (run_id, host, port, flow_id, verdict, explains) AS (
        -- Owning up to a resolver or broker, or to one name that it carried, explains no other name.
        SELECT t.run_id, t.host, t.port, f.id, f.verdict,
               f.reason NOT IN ('dns-name', 'broker-passed')
        FROM crossed f CROSS JOIN targets t ON t.run_id = f.run_id AND t.spelling = f.remote_addr
        WHERE t.port IS NULL OR t.port = f.remote_port
        UNION ALL
        SELECT t.run_id, t.host, t.port, f.id, f.verdict, 1
        FROM crossed f CROSS JOIN targets t ON t.run_id = f.run_id AND t.spelling = f.name
        WHERE t.port IS NULL OR t.port = f.remote_port
        UNION ALL
        SELECT t.run_id, t.host, t.port, f.id, f.verdict,
               n.name IS f.name OR f.reason NOT IN ('dns-name', 'broker-passed')
        FROM crossed f CROSS JOIN names n ON n.flow_id = f.id
        CROSS JOIN targets t ON t.run_id = f.run_id AND t.spelling = n.name
        WHERE t.port IS NULL OR n.port IS NULL OR t.port = n.port
        UNION ALL
        SELECT t.run_id, t.host, t.port, f.id, f.verdict,
               f.name GLOB t.spelling OR f.reason NOT IN ('dns-name', 'broker-passed')
        FROM targets t CROSS JOIN crossed f ON +f.run_id = t.run_id
        CROSS JOIN names n ON n.flow_id = f.id
        WHERE t.spelling GLOB '[*].*' AND n.name GLOB t.spelling
            AND (t.port IS NULL OR n.port IS NULL OR t.port = n.port)
        UNION ALL
        -- A flow that states no name goes by every name that was answered with its address.
        SELECT t.run_id, t.host, t.port, f.id, f.verdict, 1
        FROM crossed f CROSS JOIN looked_up t ON t.run_id = f.run_id AND t.address = f.remote_addr
        WHERE (t.port IS NULL OR t.port = f.remote_port)
            AND NOT EXISTS (SELECT 1 FROM names WHERE flow_id = f.id)
    ), seen AS (
        SELECT run_id, host, port, min(CASE WHEN verdict <> 'allowed' THEN flow_id END) AS finding
        FROM links GROUP BY run_id, host, port
    )
    SELECT run_id, 'unreported',
           CASE WHEN name IS NOT NULL THEN name
                WHEN remote_port IS NULL THEN ifnull(remote_addr, proto)
                WHEN instr(remote_addr, ':') THEN '[' || remote_addr || ']:' || remote_port
                ELSE remote_addr || ':' || remote_port END,
           id, NULL
    FROM flows WHERE run_id IN claimed_runs AND verdict = 'leak'
        AND id NOT IN (SELECT flow_id FROM links WHERE explains)
    UNION ALL
    SELECT c.run_id, CASE c.outcome WHEN 'sent' THEN 'claimed-not-seen' ELSE 'denied-but-left' END,
           c.destination, s.finding, c.id
    FROM claims c LEFT JOIN seen s ON s.run_id = c.run_id AND s.host = c.host AND s.port IS c.port
    WHERE c.outcome IN ('blocked', 'failed') AND s.finding IS NOT NULL
        OR c.outcome = 'sent' AND s.host IS NULL AND c.host NOT IN ('localhost', '::1')
            AND NOT (c.host GLOB '127.*' AND c.host NOT GLOB '*[^0-9.]*');
