"""Keeping the table: allow import, list, add and remove, and editing it with SQL."""
import json
import sqlite3

from tests.support import wire
from tests.support.harness import SensorTest

EVERY_KIND = """housekeeping
resolver 198.51.100.53
resolver system
search corp.example
lookup *.corp.example
broker [::1]:3128
pin api.model.example 2001:db8::20
api.model.example:443 label=model
.docs.example:80,443 uid=1000 from=192.0.2.0/24
proto 253 198.51.100.0/28
icmp gateway.example
ether lldp
ether 0x88b5
inbound sctp 198.51.100.0/24:1-65535
exception tcp 198.51.100.70:22 label=deploy note="it's \\"known\\"; -- \\x1b"
"""


class Table(SensorTest):
    def load(self, text, *options, status=0):
        return self.sensor("allow", "import", self.write("allowed.txt", text), *options, status=status)

    def lines(self):
        return self.sensor("allow", "list", "--as-file").stdout.splitlines()

    def insert(self, **columns):
        self.rows(f"INSERT INTO allowed_paths ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})",
                  *columns.values())

    def test_every_kind_of_row_reads_back_and_meets_the_constraints(self):
        self.load(EVERY_KIND)
        self.assertEqual(self.lines(), EVERY_KIND.splitlines())
        self.assertEqual(self.value("PRAGMA integrity_check"), "ok")

    def test_import_replaces_unless_it_appends(self):
        self.load("a.example\n")
        self.load("b.example\n")
        self.sensor("allow", "import", "--append", "-", input=b"b.example\nc.example\n")
        self.assertEqual(self.lines(), ["b.example", "c.example"])

    def test_a_bad_line_is_placed_and_changes_nothing(self):
        self.load("a.example\n")
        self.assertRegex(self.load("b.example\n\n198.51.100.7/24\n", status=2).stderr, r"allowed.txt:3: .*host bits")
        self.assertEqual(self.lines(), ["a.example"])

    def test_add_and_remove(self):
        self.sensor("allow", "add", "tcp", "a.example:22", 'note=two "words"')
        self.assertIn("Already", self.sensor("allow", "add", 'tcp a.example:22 note="two \\"words\\""').stdout)
        added = json.loads(self.sensor("allow", "add", "--json", "b.example uid=7").stdout)
        self.assertEqual(added, [{"id": 2, "line": "b.example uid=7"}])
        self.assertIn("no row with id 9", self.sensor("allow", "remove", 1, 9, status=2).stderr)
        self.assertIn("a.example:22", self.sensor("allow", "remove", 1).stdout)
        (row,) = json.loads(self.sensor("allow", "list", "--json").stdout)
        self.assertEqual((row["id"], row["kind"], row["uid"], row["ports"]), (2, "name", 7, None))

    def test_natural_inserts_work(self):
        self.load("")
        self.insert(kind="address", proto="tcp", destination="198.51.100.0/28", ports="443")
        self.insert(kind="name", proto="UDP", destination="*.Bücher.Example.", ports=443, label="")
        self.insert(kind="resolver", destination="2001:DB8::53")
        self.insert(kind="inbound", destination="0.0.0.0/0", ports="22, 60000-65535")
        self.assertEqual(self.lines(), ["tcp 198.51.100.0/28:443", "udp *.xn--bcher-kva.example:443",
                                        "resolver 2001:db8::53", "inbound 0.0.0.0/0:22,60000-65535"])

    def test_constraints_refuse_nonsense(self):
        self.load("")
        good = dict(kind="address", proto="tcp", destination="198.51.100.1", ports="443")
        changes = [dict(kind="adress"), dict(kind="name"), dict(kind="housekeeping"), dict(exception=2),
                   dict(proto="tpc"), dict(proto="icmp"), dict(uid="root"), dict(address="192.0.2.1"),
                   dict(from_cidr="office"), dict(kind="broker", proto=None, ports=None),
                   dict(kind="name", destination="a.example:443"), dict(kind="name", destination="a*.example")]
        changes += [dict(ports=ports) for ports in (0, 70000, "https", "80,65536", "90-80", "80,", "80,,443")]
        changes += [dict(destination=text) for text in (None, "a.example", "198.51.100", "198.51.100.256",
                                                        "010.1.1.1", "198.51.100.0/33", "198.51.100.1:443")]
        for change in changes:
            with self.subTest(change), self.assertRaises(sqlite3.IntegrityError):
                self.insert(**{**good, **change})

    def test_what_constraints_miss_is_named_by_id_and_can_be_removed(self):
        self.load("a.example\n")
        self.insert(id=41, kind="address", destination="198.51.100.7/24")
        self.assertRegex(self.sensor("allow", "list", status=2).stderr, "id 41: .*host bits")
        self.sensor("allow", "remove", 41)
        self.assertEqual(self.lines(), ["a.example"])

    def test_squid_files_are_followed(self):
        (self.dir / "conf.d").mkdir()
        self.write("conf.d/no.conf", "acl no dstdomain b.example\nhttp_access deny no\n")
        self.write("hosts", "# ours\na.example\nb.example\n")
        self.load('acl ok dstdomain -n "hosts"\ninclude conf.d/*.conf\nhttp_access allow ok\n')
        self.assertEqual(self.lines(), ["tcp a.example"])
        self.assertIn("limit", self.load("acl a port 1\ninclude allowed.txt\n", status=2).stderr)

    def test_what_one_settings_file_denies_holds_for_the_others(self):
        shared = self.write("settings.json", json.dumps({
            "permissions": {"allow": ["WebFetch(domain:a.example)"]},
            "sandbox": {"network": {"allowedDomains": ["a.example", "b.example", "*.c.example"]}}}))
        own = self.write("own.txt", "b.example:22\n")

        def with_denial(host, status):
            local = self.write("local.json", json.dumps({"permissions": {"deny": [f"WebFetch(domain:{host})"]}}))
            return self.sensor("allow", "import", shared, own, local, status=status).stderr

        with_denial("b.example", 0)
        self.assertEqual(self.lines(), ["tcp a.example", "tcp *.c.example", "b.example:22"])
        self.assertRegex(with_denial("x.c.example", 2), "settings.json, with the denials of .*local.json")
        with_denial("*", 0)
        self.assertEqual(self.lines(), ["b.example:22"])
        capture = self.write("one.pcap", wire.Capture().exchange(wire.OUTSIDE, 9000, b"x").pcap())
        self.sensor("read", capture, "--local", wire.HOST, "--allow", shared, "--allow", "local.json", status=1)
        self.assertEqual(self.lines(), [])

    def test_warnings_are_bounded(self):
        said = self.load("".join(f"udp 192.0.2.{n}:53\n" for n in range(50))).stderr
        self.assertEqual(said.count("DNS by address"), 10)
        self.assertIn("40 more", said)

    def test_a_large_table_loads(self):
        self.load("".join(f"host{n}.example:443\n" for n in range(100000)))
        self.assertEqual(self.value("SELECT count(*) FROM allowed_paths"), 100000)

    def test_endless_and_overlong_input_is_refused(self):
        self.assertIn("not text", self.sensor("allow", "import", "/dev/zero", status=2).stderr)
        self.assertIn("limit of 16 MiB", self.load("a" * (17 << 20), status=2).stderr)
