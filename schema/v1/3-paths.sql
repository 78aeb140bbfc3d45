-- The allowed-path table, which users edit, and the copy that each judgement keeps.

-- A constraint's name is the message that sqlite3 shows. What they cannot catch, such as host bits
-- in a prefix, is an error when the table is loaded. An empty string counts as NULL.
CREATE TABLE allowed_paths (
    id          INTEGER PRIMARY KEY,
    kind        TEXT NOT NULL,
    exception   INTEGER NOT NULL DEFAULT 0,  -- 1 for a hole that is knowingly left open
    proto       TEXT,     -- NULL: TCP and UDP, or every IP protocol for an address with no ports
    destination TEXT,     -- a name, *.name or .name; an address or CIDR; a frame type; 'system'
    ports       TEXT,     -- such as '80,443,8000-8100'; NULL: every port, or 53 for a resolver
    label       TEXT,     -- shown as flows.path
    note        TEXT,
    address     TEXT,     -- what a pin ties its name to
    uid         INTEGER,  -- narrows the row to one sending user
    from_cidr   TEXT,     -- narrows the row to these local addresses

    CONSTRAINT "kind is name, address, inbound, ether, housekeeping, resolver, search, lookup, broker or pin"
    CHECK (kind = 'name' OR kind = 'address'
           OR kind IN ('inbound', 'ether', 'housekeeping', 'resolver', 'search', 'lookup', 'broker',
                       'pin')),

    CONSTRAINT "exception is 0 or 1, and 0 for search and pin"
    CHECK (exception = 0 OR exception = 1 AND kind NOT IN ('search', 'pin')),

    CONSTRAINT "proto is an IP protocol such as tcp, udp, icmp or 47, for name, address and inbound"
    CHECK (proto IS NULL OR proto = '' OR (kind = 'name' OR kind = 'address' OR kind = 'inbound') AND (
        proto = 'tcp' OR proto = 'udp'
        OR lower(proto) IN ('tcp', 'udp', 'icmp', 'igmp', 'ipip', 'dccp', '6in4', 'gre', 'esp', 'ah',
                            'ospf', 'vrrp', 'sctp', 'udplite')
        OR proto NOT GLOB '*[^0-9]*' AND CAST(proto AS INTEGER) <= 255)),

    CONSTRAINT "every kind but housekeeping has a destination"
    CHECK ((ifnull(destination, '') = '') = (kind = 'housekeeping')),

    CONSTRAINT "destination is a host name here, with no port, path or inner wildcard"
    CHECK (NOT (kind = 'name' OR kind = 'lookup' OR kind = 'search' OR kind = 'pin')
           OR destination NOT GLOB '*[ -),/:-@[-^`{-~]*' AND instr(destination, '..') = 0
           AND instr(ltrim(destination, '*'), '*') = 0
           AND trim(destination, '*.0123456789') != ''),

    CONSTRAINT "destination is an address or CIDR here, with no port"
    CHECK (NOT (kind = 'address' OR kind = 'inbound' OR kind = 'resolver' OR kind = 'broker')
           OR CASE
               WHEN instr(destination, ':') THEN
                   destination GLOB '*:*:*' AND ltrim(destination, '0123456789abcdefABCDEF:./') = ''
               WHEN destination = 'system' THEN kind = 'resolver'
               ELSE ltrim(destination, '0123456789./') = ''
                   AND destination GLOB '?*.?*.?*.?*' AND destination NOT GLOB '*.*.*.*.*'
                   AND '.' || destination NOT GLOB '*.0[0-9]*'
                   AND CAST(destination AS INTEGER) <= 255
                   AND destination NOT GLOB '*.[3-9][0-9][0-9]*'
                   AND destination NOT GLOB '*.2[6-9][0-9]*' AND destination NOT GLOB '*.25[6-9]*'
                   AND (instr(destination, '/') = 0
                        OR CAST(substr(destination, instr(destination, '/') + 1) AS INTEGER) <= 32)
           END),

    CONSTRAINT "destination is a frame type here, such as 0x88b5 or lldp"
    CHECK (kind != 'ether' OR lower(destination) GLOB '0x[0-9a-f]*'
           OR lower(destination) IN ('arp', 'rarp', 'lldp', 'lacp', 'eapol', 'llc')),

    CONSTRAINT "ports are from 1 to 65535, written like 80,443,8000-8100"
    CHECK (ports IS NULL OR ports = '' OR CAST(ports AS INTEGER) BETWEEN 1 AND 65535 AND (
        ltrim(ports, '0123456789') = ''
        OR ltrim(ports, '0123456789,- ') = '' AND ports GLOB '*[0-9]'
        AND ports NOT GLOB '*[,-][,0-]*' AND ports NOT GLOB '*[0-9][0-9][0-9][0-9][0-9][0-9]*'
        AND ports NOT GLOB '*[7-9][0-9][0-9][0-9][0-9]*' AND ports NOT GLOB '*6[6-9][0-9][0-9][0-9]*'
        AND ports NOT GLOB '*65[6-9][0-9][0-9]*' AND ports NOT GLOB '*655[4-9][0-9]*'
        AND ports NOT GLOB '*6553[6-9]*'
        AND (instr(ports, '-') = 0 OR instr(ports, ',') > 0
             OR CAST(ports AS INTEGER) <= CAST(substr(ports, instr(ports, '-') + 1) AS INTEGER)))),

    CONSTRAINT "a broker has ports, and a kind or protocol without ports has none"
    CHECK (CASE WHEN ports IS NULL OR ports = '' THEN kind != 'broker'
                ELSE (kind = 'name' OR kind = 'address' OR kind IN ('inbound', 'resolver', 'broker'))
                    AND (proto IS NULL OR proto = 'tcp' OR proto = 'udp' OR lower(proto) IN
                         ('', 'tcp', 'udp', 'sctp', 'dccp', 'udplite', '6', '17', '33', '132', '136'))
           END),

    CONSTRAINT "a pin has an address, and no other kind has"
    CHECK (CASE WHEN kind = 'pin'
                THEN ifnull(address, '') != '' AND ltrim(address, '0123456789abcdefABCDEF:.') = ''
                ELSE ifnull(address, '') = '' END),

    CONSTRAINT "uid is a user's number"
    CHECK (uid IS NULL OR uid = '' OR typeof(uid) = 'integer' AND uid BETWEEN 0 AND 4294967294),

    CONSTRAINT "from_cidr is an address or CIDR"
    CHECK (from_cidr IS NULL OR ltrim(from_cidr, '0123456789abcdefABCDEF:./') = '')
);

-- The table that each judgement used, with `resolver system` expanded.
CREATE TABLE judged_paths (
    run_id    INTEGER NOT NULL REFERENCES runs,
    judgement INTEGER NOT NULL,  -- judgements.number
    position  INTEGER NOT NULL,
    line      TEXT NOT NULL,     -- the row as a line of an allow file
    PRIMARY KEY (run_id, judgement, position)
) WITHOUT ROWID;

