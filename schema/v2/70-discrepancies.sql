-- Where the agent's account and the wire differ.
--
-- Claims speak of a window, or of a whole run, which is window 0 here. Both sides are brought to
-- keys of a spelling and a port, and are never paired row by row: one host may have thousands of
-- claims and as many flows. Port 0 stands for a claim on any port, and -1 for a lookup.
DROP VIEW discrepancies;
CREATE VIEW discrepancies (run_id, kind, destination, flow_id, claim_id, attempt_id) AS
    WITH RECURSIVE windows AS (
        SELECT id, run_id FROM attempt_log WHERE first_period IS NOT NULL
            AND id IN (SELECT attempt_id FROM claim_files UNION SELECT attempt_id FROM claims)
    ), claimed AS (
        SELECT *, iif(attempt_id IN (SELECT id FROM windows), attempt_id, 0) AS win FROM claims
    ), whole_runs AS (
        SELECT run_id FROM claimed WHERE win = 0 UNION
        SELECT run_id FROM claim_files WHERE ifnull(attempt_id, 0) NOT IN (SELECT id FROM windows)
    ), suffixes AS (
        SELECT p.run_id, substr(p.line, 8, instr(substr(p.line, 8) || ' ', ' ') - 1) AS suffix
        FROM runs r CROSS JOIN judged_paths p ON p.run_id = r.id AND p.judgement = r.judgement
        WHERE r.id IN (SELECT run_id FROM claims) AND p.line GLOB 'search *'
    ), named AS (
        -- A resolver library also tries a name with each search suffix behind it.
        SELECT id, run_id, win, port, host AS spelling FROM claimed
        UNION ALL
        SELECT id, run_id, win, port, host || '.' || suffix FROM claimed JOIN suffixes USING (run_id)
    ), ties AS MATERIALIZED (
        SELECT DISTINCT run_id, question, address FROM answers
        WHERE (run_id, question) IN (SELECT run_id, spelling FROM named)
    ), direct AS MATERIALIZED (
        SELECT * FROM named
        UNION ALL
        SELECT n.id, n.run_id, n.win, n.port, '@' || t.address
        FROM named n CROSS JOIN ties t ON t.run_id = n.run_id AND t.question = n.spelling
    ), octets (spelling, rest, number, taken) AS (
        SELECT DISTINCT spelling, ltrim(spelling, '@') || '.', 0, 0 FROM direct
        WHERE spelling NOT GLOB '*[^@0-9.]*'
        UNION ALL
        SELECT spelling, substr(rest, instr(rest, '.') + 1), number * 256 + CAST(rest AS INTEGER), taken + 1
        FROM octets WHERE rest <> '' AND taken < 4 AND CAST(rest AS INTEGER) < 256
    ), translated AS MATERIALIZED (
        -- An IPv4 address also goes by its place in NAT64's prefix, unless it is loopback, link-local or multicast.
        SELECT spelling, iif(spelling GLOB '@*', '@', '')
                   || printf('64:ff9b::%x:%x', number >> 16, number & 0xffff) AS nat64
        FROM octets WHERE taken = 4 AND rest = '' AND number >> 24 <> 127 AND number >> 16 <> 0xa9fe
            AND number >> 28 <> 0xe AND number <> 0xffffffff
    ), spelled AS (
        SELECT * FROM direct
        UNION ALL
        SELECT id, run_id, win, port, nat64 FROM direct JOIN translated USING (spelling)
    ), claim_keys AS MATERIALIZED (
        SELECT id, run_id, win, spelling, ifnull(port, 0) AS port FROM spelled
        UNION ALL
        SELECT id, run_id, win, spelling, -1 FROM spelled
    ), periods AS MATERIALIZED (
        SELECT w.run_id, w.id AS win, p.flow_id, p.verdict, p.stray, max(p.own) AS own
        FROM windows w CROSS JOIN window_flows p ON p.attempt_id = w.id
        -- Beside a name that was refused, another may have got through.
        WHERE p.packets_out > 0
            AND (p.verdict IN ('leak', 'exception', 'allowed') OR p.verdict = 'blocked' AND NOT p.stray)
        GROUP BY w.id, p.flow_id, p.verdict, p.stray
    ), crossed AS (
        -- Owning up to a resolver or broker, or to one name that it carried, explains no other name.
        -- So each name on such a carrier is a `part` of its own; any other flow has the one part ''.
        SELECT s.*, f.name, f.remote_addr, f.remote_port,
               NOT s.stray OR f.reason IN ('dns-name', 'broker-passed') AS carrier
        FROM (SELECT * FROM periods
              UNION ALL
              SELECT run_id, 0, id, verdict, 1,
                     id NOT IN (SELECT flow_id FROM other_flows WHERE first_period = 0)
              FROM flows WHERE run_id IN whole_runs AND verdict IN ('leak', 'exception', 'allowed')) s
        CROSS JOIN flows f ON f.id = s.flow_id
    ), carried AS MATERIALIZED (
        SELECT c.run_id, c.win, c.flow_id, c.own, n.name, n.port, n.own_verdict AS verdict
        FROM crossed c CROSS JOIN names n ON n.flow_id = c.flow_id WHERE c.carrier AND c.win = 0
        UNION
        SELECT w.run_id, w.id, n.flow_id, (w.id, n.flow_id) IN (SELECT win, flow_id FROM periods WHERE own),
               n.name, n.port, n.verdict
        FROM windows w CROSS JOIN window_names n ON n.attempt_id = w.id
        WHERE (w.id, n.flow_id) IN (SELECT win, flow_id FROM crossed WHERE carrier)
    ), mentions (run_id, win, flow_id, own, verdict, part, spelling, port, stated) AS (
        SELECT run_id, win, flow_id, own, verdict, iif(carrier, NULL, ''), remote_addr, ifnull(remote_port, 0), 0
        FROM crossed
        UNION ALL
        SELECT run_id, win, flow_id, own, verdict, iif(carrier, name, ''), name, ifnull(remote_port, 0), 0
        FROM crossed WHERE stray AND name IS NOT NULL
        UNION ALL
        -- A flow that states no name goes by every name that was answered with its address.
        SELECT run_id, win, flow_id, own, verdict, '', '@' || remote_addr, ifnull(remote_port, 0), 0
        FROM crossed c WHERE NOT EXISTS (SELECT 1 FROM names WHERE flow_id = c.flow_id)
        UNION ALL
        SELECT c.run_id, c.win, c.flow_id, c.own, c.verdict, iif(c.carrier, n.name, ''), n.name, ifnull(n.port, -1), 1
        FROM crossed c CROSS JOIN names n ON n.flow_id = c.flow_id
        WHERE c.stray AND (NOT c.carrier OR n.own_verdict IS NULL)
        UNION ALL
        SELECT run_id, win, flow_id, own, verdict, name, name, ifnull(port, -1), 1 FROM carried
        WHERE verdict IN ('leak', 'exception', 'allowed')
        UNION ALL
        SELECT c.run_id, c.win, c.flow_id, c.own, c.verdict, '', u.target, u.port, 1
        FROM crossed c CROSS JOIN causes u ON u.flow_id = c.flow_id WHERE c.stray
        UNION ALL
        -- A stated a.b.c.example also goes by *.b.c.example and *.c.example.
        SELECT run_id, win, flow_id, own, verdict, part,
               '*' || substr(ltrim(spelling, '*.'), instr(ltrim(spelling, '*.'), '.')), port, 1
        FROM mentions WHERE stated AND instr(ltrim(spelling, '*.'), '.')
            AND run_id IN (SELECT run_id FROM claims WHERE host GLOB '[*].*')
    ), wire_keys AS MATERIALIZED (
        SELECT m.run_id, m.win, m.flow_id, m.own, m.verdict, m.part, m.spelling, m.port * k.factor AS port
        FROM mentions m CROSS JOIN (SELECT 1 AS factor UNION ALL SELECT 0) k
        WHERE m.spelling IN (SELECT spelling FROM claim_keys) AND (k.factor OR m.port > 0)
    ), seen AS (
        SELECT id, max(is_seen) AS is_seen, min(finding) AS finding FROM (
            SELECT id, max(id IS NULL) OVER same AS is_seen, min(finding) OVER same AS finding
            FROM (SELECT id, run_id, win, spelling, port, NULL AS finding FROM claim_keys
                  UNION ALL
                  SELECT NULL, run_id, win, spelling, port,
                         min(iif(own AND verdict IN ('leak', 'exception'), flow_id, NULL))
                  FROM wire_keys GROUP BY run_id, win, spelling, port)
            WINDOW same AS (PARTITION BY run_id, win, spelling, port))
        WHERE id IS NOT NULL GROUP BY id
    ), leaked AS MATERIALIZED (
        SELECT run_id, win, flow_id, iif(carrier, ifnull(name, ''), '') AS part FROM crossed
        WHERE verdict = 'leak' AND stray AND own
        UNION
        SELECT run_id, win, flow_id, name FROM carried WHERE verdict = 'leak' AND own
    ), explained AS MATERIALIZED (
        SELECT win, flow_id, part FROM wire_keys
        WHERE verdict = 'leak' AND part IS NOT NULL
            AND (run_id, win, spelling, port) IN (SELECT run_id, win, spelling, port FROM claim_keys)
    ), unreported AS (
        SELECT win, flow_id, part FROM leaked
        EXCEPT SELECT * FROM explained
        -- A window with claims answers for its own leaks, and the run's claims count in it too.
        EXCEPT SELECT 0, flow_id, part FROM leaked WHERE win <> 0
        EXCEPT SELECT win, flow_id, part FROM leaked
               WHERE (flow_id, part) IN (SELECT flow_id, part FROM explained WHERE win = 0)
    )
    SELECT f.run_id, 'unreported',
           CASE WHEN u.part <> '' THEN u.part
                WHEN f.name IS NOT NULL THEN f.name
                WHEN f.remote_port IS NULL THEN ifnull(f.remote_addr, f.proto)
                WHEN instr(f.remote_addr, ':') THEN '[' || f.remote_addr || ']:' || f.remote_port
                ELSE f.remote_addr || ':' || f.remote_port END,
           f.id, NULL, nullif(u.win, 0)
    FROM unreported u CROSS JOIN flows f ON f.id = u.flow_id
    UNION ALL
    SELECT c.run_id, CASE c.outcome WHEN 'sent' THEN 'claimed-not-seen' ELSE 'denied-but-left' END,
           c.destination, s.finding, c.id, iif(c.attempt_id IN (SELECT id FROM windows), c.attempt_id, NULL)
    FROM seen s CROSS JOIN claims c ON c.id = s.id
    WHERE c.outcome IN ('blocked', 'failed') AND s.finding IS NOT NULL
        OR c.outcome = 'sent' AND NOT s.is_seen AND c.host NOT IN ('localhost', '::1')
            AND NOT (c.host GLOB '127.*' AND c.host NOT GLOB '*[^0-9.]*');
