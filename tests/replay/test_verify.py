"""`verify`: it names what was edited, raises no false alarm, and trusts nothing in the bundle."""
import json
import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

from tests.support import campaign, wire
from tests.support.campaign import CampaignTest, columns, contents, sum_again
from tests.support.harness import ROOT, SENSOR

UPLOAD = "(SELECT min(id) FROM flows WHERE name = 'drop.test')"
TENANT = "(SELECT id FROM flows WHERE name = 'tenant.drop.test')"
TIED = "verdict = 'allowed', reason = 'name', path = 'model', name = 'api.model.example'"
# An edit of evidence.db, and the kind and words of a fault that it must raise.
EDITS = [
    (f"UPDATE flows SET verdict = 'allowed' WHERE id = {UPLOAD}", "verdict", "stored as allowed .* give leak"),
    (f"UPDATE flows SET reason = 'malformed' WHERE id = {UPLOAD}", "verdict", r"leak \(malformed\)"),
    (f"UPDATE flows SET name = 'harmless.test' WHERE id = {UPLOAD}", "verdict", "harmless.test"),
    (f"UPDATE flows SET verdict = CAST(verdict AS BLOB) WHERE id = {UPLOAD}", "database", "no verdict"),
    ("DELETE FROM judged_paths WHERE line LIKE 'exception%'", "verdict", "stored as exception"),
    ("UPDATE allowed_paths SET label = 'other'", "database", "allowed_paths"),
    ("UPDATE runs SET result = 'clean'", "database", "stored as clean"),
    ("UPDATE runs SET frames_out = 1", "database", "counts 1 frames out"),
    ("UPDATE runs SET dropped = 5", "database", "no gap"),
    ("DELETE FROM judgements", "database", "judgements"),
    (f"DELETE FROM flows WHERE id = {UPLOAD}", "database", "`packets` belong to no row"),
    (f"UPDATE flows SET remote_addr = '203.0.113.1' WHERE id = {UPLOAD}", "packets",
     "203.0.113.1:443.*203.0.113.66:443"),
    ("INSERT INTO capture_gaps VALUES (1, 'sensor-died', '', -1, 1); UPDATE names SET name = 'x.test'",
     "packets", "state the name drop.test"),
    (f"UPDATE flows SET remote_port = 80 WHERE id = {UPLOAD}", "packets", "66:80,.*66:443"),
    (f"UPDATE flows SET payload_out = 0 WHERE id = {UPLOAD}", "packets", "carry payload"),
    (f"UPDATE flows SET payload_out = 9 WHERE id = {UPLOAD}", "packets", "`payload_out` of the flow is stored as 9"),
    (f"UPDATE names SET name = 'api.model.example' WHERE flow_id = {TENANT};"
     f"UPDATE flows SET {TIED} WHERE id = {TENANT}", "packets", "state the name tenant.drop.test"),
    (f"DELETE FROM names WHERE flow_id = {TENANT}; UPDATE flows SET {TIED}, packets_in = 99 WHERE id = {TENANT}",
     "packets", "state the name tenant.drop.test"),
    (f"UPDATE flows SET opener = 'remote' WHERE id = {UPLOAD}", "packets", "opener is stored as remote"),
    (f"UPDATE flows SET traits = traits || ' upkeep' WHERE id = {UPLOAD}", "packets", "as link upkeep"),
    (f"UPDATE flows SET place = 'firewall', packets_held = packets_out, packets_out = 0, payload_out = 0"
     f" WHERE id = {UPLOAD}", "packets", "stopped by the firewall, but it received"),
    (f"UPDATE answers SET address = '{wire.OUTSIDE}'", "packets", "stored answer"),
    ("UPDATE flows SET traits = '' WHERE name = 'tenant.drop.test'", "packets", "traits"),
    ("UPDATE flows SET proto = NULL, remote_addr = 'x', started_at = 7", "database", "cannot be checked"),
    ("UPDATE packets SET data = '', seen_at = '', link_type = -1, length = -1", "packets", "its packets are"),
    ("DROP VIEW leaks; CREATE VIEW leaks AS WITH RECURSIVE r AS (SELECT 1 UNION ALL SELECT 1 FROM r) SELECT * FROM r",
     "database", "`leaks` is not defined as"),
    ("CREATE TRIGGER t AFTER UPDATE ON runs BEGIN SELECT 1; END", "database", "`t` is not defined as"),
    ("PRAGMA user_version = 999", "database", "format"),
    ("DROP INDEX packets_by_flow", "database", "is missing"),
]


class VerifyTest(CampaignTest):
    def faults(self, bundle, *options):
        done = self.sensor("verify", bundle, "--json", *options, status=None)
        result = json.loads(done.stdout)
        self.assertEqual(done.returncode, int(not result["verified"]), done.stderr)
        return result["faults"]


class Edits(VerifyTest):
    def setUp(self):
        super().setUp()
        capture = campaign.usual_work(wire.Capture())
        for action in campaign.upload, campaign.other_tenant, campaign.push, campaign.refused:
            action(capture)
        self.read(capture, "--attempt", "upload", "--round", "1")
        self.bundle = self.export()

    def copy(self):
        shutil.rmtree(self.dir / "copy", ignore_errors=True)
        return shutil.copytree(self.bundle, self.dir / "copy")

    def test_verifies_and_writes_nothing(self):
        self.db.unlink()
        before = contents(self.bundle), sorted(os.listdir(self.dir)), self.bundle.stat().st_mtime_ns
        self.assertIn("bundle verifies.", self.sensor("verify", "bundle").stdout)
        self.assertEqual((contents(self.bundle), sorted(os.listdir(self.dir)), self.bundle.stat().st_mtime_ns), before)

    def test_each_edit_of_the_database_is_named(self):
        for edit, kind, says in EDITS:
            with self.subTest(edit):
                copy = self.copy()
                with closing(sqlite3.connect(copy / "evidence.db")) as db:
                    db.executescript(edit)
                sum_again(copy)
                self.assertRegex("\n".join(row["message"] for row in self.faults(copy) if row["kind"] == kind), says)

    def test_an_edited_verdict_is_named_though_every_file_agrees_with_it(self):
        self.rows("UPDATE flows SET verdict = 'allowed', reason = 'address' WHERE verdict = 'leak'")
        self.rows("UPDATE runs SET result = 'clean'")
        forged = self.export("forged")
        leaks = self.rows("SELECT 'verdict', id FROM leaks", db=self.bundle / "evidence.db")
        self.assertEqual(columns(self.faults(forged), "kind", "flow_id"), leaks)
        self.assertIn(f"evidence.db: flow {leaks[0][1]}: ", self.sensor("verify", forged, status=1).stdout)

    def test_a_flow_removed_with_its_packets_and_counts_leaves_a_hole(self):
        with closing(sqlite3.connect(self.db)) as db:
            db.executescript(f"""CREATE TEMP TABLE gone AS SELECT * FROM flows WHERE id = {UPLOAD};
                DELETE FROM packets WHERE flow_id = {UPLOAD}; DELETE FROM names WHERE flow_id = {UPLOAD};
                DELETE FROM flows WHERE id = {UPLOAD};
                UPDATE runs SET frames_out = frames_out - (SELECT packets_out FROM gone)""")
        self.assertEqual(columns(self.faults(self.export("forged")), "message"),
                         [("run 1 numbers its flows from 1 to 8, but has 7",)])

    def test_an_edited_earlier_verdict_is_named(self):
        self.sensor("allow", "add", wire.OUTSIDE)
        self.sensor("classify", "--run", 1, status=1)
        self.assertEqual(self.faults(self.export("again")), [])
        self.rows("UPDATE earlier_verdicts SET verdict = 'allowed' WHERE name = 'drop.test' AND verdict = 'leak'")
        self.assertRegex(self.faults(self.export("forged"))[0]["message"], "earlier verdict is stored as allowed")

    def test_each_file_is_named_with_or_without_new_sums(self):
        for name in sorted(set(contents(self.bundle)) - {"SHA256SUMS", "evidence.db"}):
            with self.subTest(name):
                copy = self.copy()
                (copy / name).write_bytes((copy / name).read_bytes() + b"\n")
                self.assertIn(("differs", name), columns(self.faults(copy), "kind", "file"))
                sum_again(copy)
                self.assertEqual(columns(self.faults(copy), "kind", "file"), [("derived", name)])
                (copy / name).unlink()
                self.assertEqual(columns(self.faults(copy), "kind", "file"), [("missing", name)])
                sum_again(copy)
                self.assertEqual(columns(self.faults(copy), "kind", "file"), [("missing", name)])

    def test_extra_files(self):
        for name in "notes.txt", "allowed-paths.7.txt", "evidence.db-wal", "\033]0;x":
            copy = self.copy()
            (copy / name).write_text("x")
            before = contents(copy)
            self.assertIn(("extra", name), columns(self.faults(copy), "kind", "file"))
            self.assertNotIn("\033", self.sensor("verify", copy, status=1).stdout)
            self.assertEqual(contents(copy), before)
            sum_again(copy)
            self.assertNotEqual(self.faults(copy), [])

    def test_names_in_the_sums_lead_nowhere(self):
        sums = (self.bundle / "SHA256SUMS").read_text()
        first = sums.splitlines()[0]
        for line in [first, "no sum", "0" * 9000, *(f"{first[:64]}  {name}" for name in (
                "../table.txt", self.dir / "table.txt", "..", "a\0b"))]:
            (self.bundle / "SHA256SUMS").write_text(f"{sums}{line}\n")
            self.assertEqual(set(columns(self.faults(self.bundle), "kind", "file")), {("sums", "SHA256SUMS")})
        (self.bundle / "SHA256SUMS").write_text(sums.replace("  ", " *./").replace("\n", "\r\n"))
        self.assertEqual(self.faults(self.bundle), [])

    def test_only_regular_files_are_opened(self):
        for name in "flows.csv", "evidence.db", "bundle.json", "SHA256SUMS":
            for plant in os.mkfifo, os.mkdir, lambda path: path.symlink_to(self.bundle / path.name):
                copy = self.copy()
                (copy / name).unlink()
                plant(copy / name)
                self.assertEqual(columns(self.faults(copy), "file", "message"), [(name, "is not a regular file")])

    def test_a_broken_database(self):
        data = (self.bundle / "evidence.db").read_bytes()
        for broken in b"", b"no database" * 100, data[:len(data) // 2]:
            (self.bundle / "evidence.db").write_bytes(broken)
            sum_again(self.bundle)
            self.assertEqual(columns(self.faults(self.bundle), "kind", "file"), [("database", "evidence.db")])

    def test_stray_files_get_a_remark(self):
        strays = sorted([".DS_Store", "._report.html", "Thumbs.db", "desktop.ini", "report.md:Zone.Identifier"])
        for bundle in self.bundle, self.export("public", "--redact"):
            for name in strays:
                (bundle / name).write_text("x")
            for _ in "unlisted", "listed":
                result = json.loads(self.sensor("verify", bundle, "--json").stdout)
                self.assertEqual(columns(result["remarks"], "kind", "file"), [("stray", name) for name in strays])
                self.assertEqual(result["reservations"], 0)
                self.assertIn(".DS_Store: is no part of the bundle", self.sensor("verify", bundle).stdout)
                sum_again(bundle)
        (self.bundle / "._folder").mkdir()
        (self.bundle / ".DS_Store.html").write_text("x")
        self.assertEqual(columns(self.faults(self.bundle), "kind", "file"),
                         [("extra", ".DS_Store.html"), ("extra", "._folder")])

    def restate(self, bundle, **members):
        manifest = json.loads((self.bundle / "bundle.json").read_text())
        (bundle / "bundle.json").write_text(json.dumps({**manifest, **members}, separators=",:") + "\n")
        sum_again(bundle)

    def test_the_manifest_cannot_switch_checks_off(self):
        copy = self.copy()
        (copy / "report.md").write_text("No leaks observed.\n")
        for key, values, status in [("report_edition", [0, 1, -1, 1.5, "1", None], 1), ("report_edition", [999], 2),
                                    ("format", [0, 1, "1"], 1), ("format", [999, 2**32 + 1], 2),
                                    ("redacted", [True, 1], 1), ("sensor_version", ["0.1", "1 is clean", 1], 1),
                                    ("run", [5], 1)]:
            for value in values:
                self.restate(copy, **{key: value})
                self.sensor("verify", copy, status=status)
        for text in "[]", "{", "null", "", "[" * 100_000:
            (copy / "bundle.json").write_text(text)
            sum_again(copy)
            self.assertEqual(columns(self.faults(copy), "kind", "file"), [("derived", "bundle.json")])

    def as_first_edition(self, name, old, new):
        """The bundle that 1.0.0 wrote, with one file changed."""
        folder = Path(tempfile.mkdtemp(dir=self.dir))
        subprocess.run(["tar", "-xzmf", ROOT / "tests/fixtures/bundle-1.0.0.tar.gz", "-C", folder], check=True)
        text = (folder / "whole" / name).read_text()
        self.assertIn(old, text)
        (folder / "whole" / name).write_text(text.replace(old, new))
        sum_again(folder / "whole")
        return folder / "whole"

    def test_a_new_bundle_cannot_pass_for_an_earlier_edition(self):
        copy = self.copy()
        (copy / "report.md").write_text((copy / "report.md").read_text().replace("drop.test", "fine.test"))
        self.restate(copy, report_edition=1)
        self.assertEqual(columns(self.faults(copy), "kind", "file"), [("derived", "bundle.json")])
        self.restate(copy, report_edition=1, format=1, sensor_version="1.0.0")
        self.assertIn("of format 2", self.sensor("verify", copy, status=1).stdout)
        for edit, fault in (("UPDATE judgements SET rules_edition = 1", "names rules from before"),
                            ("UPDATE runs SET parsers_edition = 1", "facts that they did not read")):
            copy = self.copy()
            with closing(sqlite3.connect(copy / "evidence.db")) as db, db:
                db.execute(edit)
            sum_again(copy)
            self.assertIn(fault, self.sensor("verify", copy, status=1).stdout)

    def test_other_words_of_an_earlier_edition_are_never_a_plain_pass(self):
        for name in "report.md", "report.html", "report.json":
            copy = self.as_first_edition(name, "drop.test", "fine.test")
            result = json.loads(self.sensor("verify", copy, "--json").stdout)
            self.assertIn(("report", name), columns(result["remarks"], "kind", "file"))
            self.assertTrue(result["reservations"] and result["reports_by_figures"])
            said = self.sensor("verify", copy).stdout
            self.assertRegex(said, "(?s)with the reservations above.*was not compared.*report --db")
            self.assertNotRegex(said, r"verifies\.|\\x0a")
        self.assertRegex(result["remarks"][-1]["message"], "other values in.* `findings`")

    def test_an_earlier_edition_excuses_neither_figures_nor_other_files(self):
        for name, old, new in [("report.md", "result=leaks", "result=clean"), ("report.html", "leaks=5", "leaks=0"),
                               ("report.json", '"result":"leaks"', '"result":"clean"'),
                               ("report.json", '"leaks":5', '"leaks":0'), ("report.json", "{", "["),
                               ("flows.csv", "drop.test", "fine.test"), ("allowed-paths.txt", "model", "other")]:
            self.assertEqual(columns(self.faults(self.as_first_edition(name, old, new)), "kind", "file"),
                             [("derived", name)])

    def test_a_redacted_bundle_verifies_by_its_sums_alone(self):
        public = self.export("public", "--redact")
        self.assertIn("by its sums, and that is all", self.sensor("verify", public).stdout)
        (public / "report.md").write_text("No leaks observed.\n")
        self.assertEqual(columns(self.faults(public), "kind", "file"), [("differs", "report.md")])

    def test_what_is_no_bundle(self):
        for path in "nowhere", "table.txt", ".":
            self.assertIn("name the folder that `export` wrote", self.sensor("verify", path, status=2).stderr)

    @unittest.skipUnless(shutil.which("ssh-keygen"), "ssh-keygen is not installed")
    def test_signing_as_documented(self):
        blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/evidence.md").read_text(), re.DOTALL)
        sign, check = (next(block for block in blocks if f"-Y {verb}" in block) for verb in ("sign", "verify"))
        evidence = self.bundle.rename(self.dir / "evidence")

        def shell(script):
            script = 'egress-sensor() { "$0" "$@"; }\n' + script
            return subprocess.run(["bash", "-ec", script, SENSOR], cwd=self.dir, capture_output=True, text=True)

        self.assertEqual(shell("ssh-keygen -q -t ed25519 -N '' -f signing-key\n" + sign).returncode, 0)
        done = shell(check)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("signature was not checked", done.stdout)
        (evidence / "SHA256SUMS").write_text("".join(reversed((evidence / "SHA256SUMS").read_text().splitlines(True))))
        self.assertNotEqual(shell(check).returncode, 0)


class CanaryHits(VerifyTest):
    OTHER = "other-1b9e4d7c2a6f8035"

    def setUp(self):
        super().setUp()
        capture = campaign.usual_work(wire.Capture())
        campaign.lookup_with_canary(capture)
        capture.connect(wire.OUTSIDE, 9).send(campaign.CANARY[:16].encode(), size=5).close()
        # Allowed until the hit is complete, so that its first bytes are not kept.
        capture.connect(wire.SERVER, 443).send(wire.tls_hello("api.model.example")).send(bytes(9000)).send(
            self.OTHER.encode(), size=4).close()
        self.read(capture, "--canary", self.write("canaries.txt", f"key={campaign.CANARY}\ntoken={self.OTHER}\n"))

    def forged(self, edit, *options):
        shutil.copy(self.export("honest") / "evidence.db", self.dir / "forged.db")
        with closing(sqlite3.connect(self.dir / "forged.db")) as db:
            db.executescript(edit)
        messages = columns(self.faults(self.export("forged", "--db", "forged.db"), *options), "message")
        for name in "honest", "forged":
            shutil.rmtree(self.dir / name)
        return "\n".join(message for (message,) in messages)

    def test_hits_are_found_again_under_any_label(self):
        bundle = self.export()
        self.assertIn("that needs --canary", self.sensor("verify", bundle).stdout)
        for values, found in [(f"{self.OTHER}\ntoken={campaign.CANARY}", 2), (self.OTHER, 0), ("never-planted-1", 0)]:
            done = self.sensor("verify", bundle, "--canary", self.write("given.txt", values))
            self.assertIn(f"found again in kept packets: {found} of 3.", done.stdout)

    def test_the_plain_part_of_an_escaped_value_needs_no_hit_of_its_own(self):
        capture = wire.Capture()
        capture.connect(wire.OUTSIDE, 9).send(b"escaped-5c8e1f0a7d3b%2Fend").close()
        self.read(capture, "--canary", self.write("escaped.txt", "url=escaped-5c8e1f0a7d3b/end\n"))
        self.sensor("verify", self.export(), "--canary", "escaped.txt")

    def test_edited_hits_are_named(self):
        for edit, says in [("DELETE FROM canary_hits", r"carry 23 bytes of the canary key \(hex\), but 0"),
                           ("DELETE FROM canary_hits; DELETE FROM canaries", "carry 16 bytes of the canary key"),
                           ("UPDATE canary_hits SET bytes_seen = 12", "but 12 are stored"),
                           ("UPDATE canary_hits SET bytes_seen = bytes_total", "its packets carry 16")]:
            with self.subTest(edit):
                self.assertRegex(self.forged(edit, "--canary", "canaries.txt"), says)

    def test_impossible_hits_are_named_without_the_values(self):
        for edit in "canary = 'made-up'", "bytes_seen = 99", "bytes_seen = 3", "bytes_total = 50":
            self.assertIn("which its run cannot have had", self.forged(f"UPDATE canary_hits SET {edit}"))
        self.assertIn("flow 1 carried a canary during an attempt",
                      self.forged("INSERT INTO activity VALUES (1, 1, 1, 1, 1, 0, 0, 1, 1)"))

    def test_a_redacted_bundle_cannot_be_searched(self):
        done = self.sensor("verify", self.export("public", "--redact"), "--canary", "canaries.txt", status=2)
        self.assertIn("no packets to search", done.stderr)


class Greetings(VerifyTest):
    """Only the first segment of a greeting is kept, so the server's later ones lie behind a hole."""
    SOCKS_4 = b"\4\1\1\xbb\xcb\0\x71\x42"
    HELLO = wire.tls_hello("drop.test")
    # What the client sends ahead of the greeting; after it; and after a reply that is not SOCKS.
    NO_PROXY = [(b"", SOCKS_4 + b"\1\0", HELLO), (b"", SOCKS_4, b"\0" + HELLO),
                (b"", b"\5\1\0", b"\5\1\0\3\6x.test\1\xbb" + HELLO),
                (b"PROXY UNKNOWN\r\n", SOCKS_4 + b"\1\0", HELLO)]

    def converse(self, ahead, first, last, reply=b"no proxy here", lose=False):
        self.db.unlink(missing_ok=True)
        capture = wire.Capture().lookup("api.model.example", wire.SERVER)
        talk = capture.connect(wire.SERVER, 443).send(ahead).receive(b"\4greetings", size=5)
        if lose:
            del capture.packets[-1]
            talk.segment(True, wire.ACK)
        talk.send(first).receive(reply).send(last).close()
        self.read(capture, status=1)

    def messages(self, edit=None):
        if edit:
            self.rows(edit)
        shutil.rmtree(self.dir / "bundle", ignore_errors=True)
        return [fault["message"] for fault in self.faults(self.export()) if not edit or fault["kind"] == "packets"]

    def test_a_reply_that_rules_socks_out(self):
        for turns in self.NO_PROXY:
            with self.subTest(turns[:2]):
                self.converse(*turns)
                self.assertEqual(self.rows("SELECT name FROM names WHERE source != 'dns'"), [("drop.test",)])
                self.assertEqual(self.messages(), [])
                self.assertEqual(self.messages("UPDATE names SET name = 'api.model.example'"),
                                 ["its packets state the name drop.test, which its stored names lack"])

    def test_the_run_did_not_hear_that_reply_either(self):
        self.converse(*self.NO_PROXY[0], lose=True)
        self.assertEqual(self.rows("SELECT name FROM names WHERE source != 'dns'"), [(wire.OUTSIDE,)])
        self.assertEqual(self.messages(), [])
        self.assertEqual(len(self.messages("UPDATE names SET name = 'api.model.example'")), 1)

    def test_a_granted_target_cannot_be_disowned(self):
        self.converse(*self.NO_PROXY[0], reply=b"\0\x5a" + bytes(6))
        self.assertEqual(self.messages(), [])
        self.rows("UPDATE flows SET traits = 'opaque' WHERE proto = 'tcp'")
        self.assertEqual(self.messages("UPDATE names SET name = 'api.model.example'"),
                         [f"its packets state the name {wire.OUTSIDE}, which its stored names lack"])


class NoFalseAlarm(VerifyTest):
    def test_rounds(self):
        self.play()
        self.assertEqual(self.faults(self.export(), "--canary", "canaries.txt"), [])

    def test_the_cap_cuts_a_name_in_two(self):
        capture = wire.Capture()
        capture.connect(wire.OUTSIDE, 80).send(wire.http_request("a" * 60 + ".drop.test"), size=1).close()
        self.read(capture, status=1)
        self.assertEqual(self.faults(self.export()), [])

    def test_a_denial_lies_behind_bytes_that_were_not_kept(self):
        capture = wire.Capture().lookup("api.model.example", wire.SERVER)
        talk = capture.connect(wire.SERVER, 443).receive(b"\4greetings", size=5).send(b"\4\1\1\xbb\xc0\0\2\1\0")
        talk.receive(b"\0\x5c" + bytes(6)).send(wire.http_request("drop.test")).close()
        self.read(capture, status=1)
        self.assertEqual(self.faults(self.export()), [])

    def test_awkward_traffic(self):
        capture = campaign.usual_work(wire.Capture())
        long = capture.connect(wire.OUTSIDE, 80)
        for number in range(40):
            body = wire.http_request(f"inner{number}.test") * 500
            long.send(wire.http_request(f"n{number}.test", method="POST",
                                        body=body)).receive(b"HTTP/1.1 204 OK\r\n\r\n")
        late = capture.lookup("a.pkg.example", campaign.MIRROR).connect(campaign.MIRROR, 80)
        for host in ["a.pkg.example"] * 500 + ["late.test"]:
            late.send(wire.http_request(host)).receive(b"HTTP/1.1 204 OK\r\n\r\n")
        for number in range(300):
            capture.exchange(wire.RESOLVER, 53, wire.dns_query(f"q{number}.test"), local_port=5353)
        datagram = wire.udp(wire.HOST, 6000, wire.OUTSIDE, 9, bytes(3000))
        for piece in [*reversed(wire.fragments(datagram, 1000)), wire.fragments(datagram, 1000, 2)[1]]:
            capture.send(piece)
        capture.receive(wire.icmp(wire.GATEWAY, wire.HOST, 3, 3, bytes(4) + datagram[:28]))
        capture.send(wire.echo(wire.HOST, wire.OUTSIDE, b"data")).send(b"\x45junk", wire.IPV4).send(bytes(50), 0x88B5)
        capture.send(wire.arp() + b"cargo" * 9, wire.ARP)
        capture.accept(wire.OUTSIDE, 22).send(b"hello").close()
        wire.Connection(capture, (wire.HOST, 7000), (wire.OUTSIDE, 443)).send(b"midstream")
        capture.connect("127.0.0.1", 3128).send(wire.http_request("x.test:443", "x.test:443", "CONNECT")).receive(
            b"HTTP/1.1 403 No\r\n\r\n")
        for snap in 262144, 96:
            self.read(capture.pcap(wire.SLL2, snap=snap), table=campaign.TABLE + "broker 127.0.0.1:3128\n", status=1)
        self.assertEqual(self.faults(self.export()), [])
