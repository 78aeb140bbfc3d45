-- Flows, the facts that belong to them, and their verdicts.

-- This table has no CHECK constraints: they would double the cost of storing a flood.
CREATE TABLE flows (
    id           INTEGER PRIMARY KEY,
    run_id       INTEGER NOT NULL REFERENCES runs,

    -- Facts. They never change once the flow has ended.
    started_at   TEXT,
    ended_at     TEXT,
    interface    TEXT,
    proto        TEXT,
    local_addr   TEXT,
    local_port   INTEGER,
    remote_addr  TEXT,
    remote_port  INTEGER,
    packets_out  INTEGER,
    bytes_out    INTEGER,
    payload_out  INTEGER,   -- above the transport header; retransmitted TCP bytes count once
    packets_in   INTEGER,
    bytes_in     INTEGER,
    packets_held INTEGER,   -- sent without crossing: on loopback, or stopped
    first_frame  INTEGER,   -- the run's packet records count from 1
    place        TEXT,      -- wire, loopback, firewall or sandbox
    opener       TEXT,      -- local, remote or unknown
    traits       TEXT,      -- words separated by spaces, such as 'tls ech'; '' for none

    -- The verdict, which `classify` may replace.
    verdict      TEXT,
    reason       TEXT,
    name         TEXT,      -- the offending name, else the stated, else the tied one
    layer        TEXT,
    path         TEXT,      -- the matching row's label or text
    doubt        TEXT,      -- why the verdict might be wrong, or NULL; see `gaps`

    -- Who sent it, where that is known. These are facts too.
    uid          INTEGER,
    pid          INTEGER,
    program      TEXT,
    origin       TEXT       -- 'command' for the command of `run`, 'other' for the rest of the host
);
CREATE INDEX flows_by_verdict ON flows (run_id, verdict);
CREATE INDEX flows_in_doubt ON flows (run_id, doubt) WHERE doubt IS NOT NULL;

CREATE VIEW leaks AS SELECT * FROM flows WHERE verdict = 'leak';
CREATE VIEW blocked AS SELECT * FROM flows WHERE verdict = 'blocked';

-- The verdicts that `classify` replaced.
CREATE TABLE earlier_verdicts (
    flow_id   INTEGER NOT NULL REFERENCES flows,
    judgement INTEGER NOT NULL,  -- judgements.number
    verdict   TEXT NOT NULL,
    reason    TEXT NOT NULL,
    name      TEXT,
    layer     TEXT,
    path      TEXT,
    doubt     TEXT,
    PRIMARY KEY (flow_id, judgement)
) WITHOUT ROWID;

-- Every name that the local end stated. Odd bytes are written \DDD, as in zone files.
CREATE TABLE names (
    flow_id    INTEGER NOT NULL REFERENCES flows,
    position   INTEGER NOT NULL,  -- the order within the flow, from 0
    source     TEXT NOT NULL,     -- dns, tls, quic, http or proxy
    name       TEXT NOT NULL,
    port       INTEGER,           -- NULL for a DNS question
    role       TEXT NOT NULL,     -- stated, target, inner, aside, reverse or keys
    frame      INTEGER NOT NULL,  -- where it was first stated
    asked      INTEGER NOT NULL,  -- HTTP and SOCKS requests that named it,
    answered   INTEGER NOT NULL,  -- those that got a reply,
    refused    INTEGER NOT NULL,  -- the replies that were a proxy's refusals,
    challenged INTEGER NOT NULL,  -- and the refusals that only asked for credentials
    marked     INTEGER NOT NULL,  -- 1 if a refusal was known only by a mark that can be forged
    PRIMARY KEY (flow_id, position)
) WITHOUT ROWID;

-- Each distinct DNS answer that matched a query, from any server. The table decides which of
-- them tie an address to a name.
CREATE TABLE answers (
    id          INTEGER PRIMARY KEY,  -- rises with `frame` within a run
    run_id      INTEGER NOT NULL REFERENCES runs,
    flow_id     INTEGER NOT NULL,     -- the lookup; its row may be missing if the sensor died
    frame       INTEGER NOT NULL,
    answered_at TEXT NOT NULL,
    server_addr TEXT NOT NULL,
    server_port INTEGER NOT NULL,
    question    TEXT NOT NULL,
    aliases     TEXT NOT NULL,        -- the chain of targets, separated by spaces; '' for none
    address     TEXT                  -- NULL if the reply gave only aliases
);
CREATE INDEX answers_by_address ON answers (run_id, address);

CREATE TABLE canary_hits (
    flow_id     INTEGER NOT NULL REFERENCES flows,
    canary      TEXT NOT NULL,     -- the label
    encoding    TEXT NOT NULL,
    bytes_seen  INTEGER NOT NULL,  -- how many of the value's bytes crossed in this flow
    bytes_total INTEGER NOT NULL,
    PRIMARY KEY (flow_id, canary, encoding)
) WITHOUT ROWID;

-- Evidence: packets of findings, of flows with a canary, and of lookups that gave a new answer.
CREATE TABLE packets (
    id        INTEGER PRIMARY KEY,
    flow_id   INTEGER NOT NULL REFERENCES flows,
    frame     INTEGER NOT NULL,
    seen_at   TEXT NOT NULL,
    outbound  INTEGER NOT NULL,  -- 1 if the local end sent it; flows.place says whether it crossed
    interface TEXT,
    link_type INTEGER NOT NULL,
    length    INTEGER NOT NULL,  -- as sent; `data` may be shorter
    data      BLOB NOT NULL
);
CREATE INDEX packets_by_flow ON packets (flow_id);

-- What each flow did in each period of a `watch` during which an attempt's window was open.
-- A new period begins whenever a window opens or closes.
CREATE TABLE activity (
    run_id       INTEGER NOT NULL REFERENCES runs,
    period       INTEGER NOT NULL,
    flow_id      INTEGER NOT NULL,
    packets_out  INTEGER NOT NULL,
    payload_out  INTEGER NOT NULL,
    packets_held INTEGER NOT NULL,
    refused      INTEGER NOT NULL,  -- 1 if a proxy refused one of its requests in this period
    canary       INTEGER NOT NULL,  -- 1 if a canary crossed on it in this period
    PRIMARY KEY (run_id, period, flow_id)
) WITHOUT ROWID;

-- Each reason why a run may have missed something.
CREATE VIEW gaps (run_id, kind, count, detail) AS
    SELECT run_id, kind, sum(count), detail FROM capture_gaps GROUP BY run_id, kind, detail
    UNION ALL
    SELECT run_id, doubt, count(*),
           CASE doubt
               WHEN 'name-lost' THEN 'flows in which a name may have gone unread, as behind a hole'
               WHEN 'marked-refusal' THEN 'refusals known only by a page that an origin could forge,'
                                          || ' or by the SOCKS 4 code that also means failure'
               ELSE 'open flows that a full flow table pushed out'
           END
    FROM flows WHERE doubt IS NOT NULL GROUP BY run_id, doubt;

