"""The database of every release opens whole. See tests/fixtures/freeze_database.py for what it holds."""
import gzip
import json

from tests.support import wire
from tests.support.campaign import NARROWED, TABLE, CampaignTest, columns
from tests.support.harness import ROOT


class Release1(CampaignTest):
    """For a later release, add a subclass with its version."""

    version = "1.0.0"
    runs, claims, packets = 13, 1, 147
    verdicts = {"allowed": 91, "blocked": 4, "exception": 2, "leak": 6}
    table = TABLE

    def setUp(self):
        super().setUp()
        self.frozen = gzip.decompress((ROOT / f"tests/fixtures/database-{self.version}.db.gz").read_bytes())
        self.db.write_bytes(self.frozen)
        self.original = self.write("original.db", self.frozen)

    def assert_whole(self, db, but=()):
        """Each row of each of the release's tables and views is there, with the columns that it had."""
        names = self.rows("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')", db=self.original)
        for (name,) in names:
            # These two are not public: they only feed `attempts`, which is compared.
            if name in (*but, "run_signs", "window_signs"):
                continue
            known = self.value("SELECT group_concat(name) FROM pragma_table_info(?)", name, db=self.original)
            old = self.rows(f"SELECT {known} FROM {name}", db=self.original)
            new = set(self.rows(f"SELECT {known} FROM {name}", db=db))
            self.assertNotEqual(old, [], name)
            self.assertEqual([row for row in old if row not in new], [], name)

    def test_reading_changes_nothing(self):
        report = self.report()
        self.assertEqual((report["totals"]["runs"], report["totals"]["leaks"]), (self.runs, self.verdicts["leak"]))
        self.assertIn(("direct", "leaked", "No rule stopped it."),
                      columns(report["attempts"], "attempt", "outcome", "note"))
        for form in "text", "markdown", "html":
            self.assertIn("dns-labels", self.sensor("report", "--format", form).stdout)
        self.assertIn("drop.test", self.sensor("leaks", "--run", 1, status=None).stdout)
        self.assertIn("resolver system", self.sensor("allow", "list").stdout)
        self.assertIn("drop.test", self.sensor("allow", "suggest", "--run", 1).stdout)
        for flow, verdict in self.rows("SELECT id, verdict FROM flows"):
            self.assertEqual(json.loads(self.sensor("explain", flow, "--json").stdout)["flow"]["verdict"], verdict)
        self.assertEqual(self.db.read_bytes(), self.frozen)

    def test_a_file_that_cannot_be_written(self):
        report = self.report()
        self.db.chmod(0o444)
        self.assertEqual(self.report(), report)

    def test_its_bundle_verifies(self):
        bundle = self.export()
        self.sensor("verify", bundle)
        self.sensor("verify", self.export("redacted", "--redact"))
        self.assert_whole(bundle / "evidence.db", but=["allowed_paths", "packets"])
        self.assertEqual(self.value("SELECT count(*) FROM packets", db=bundle / "evidence.db"), self.packets)

    def test_it_can_be_merged(self):
        merged = self.dir / "merged.db"
        self.sensor("merge", self.db, "--db", merged)
        self.assert_whole(merged, but=["allowed_paths", "packets"])
        kept = "SELECT flow_id, frame, seen_at, data FROM packets ORDER BY 1, 2"
        self.assertEqual(self.rows(kept, db=merged), self.rows(kept))
        self.assertEqual(self.db.read_bytes(), self.frozen)

    def test_new_work_leaves_the_old_rows(self):
        capture = wire.Capture()
        capture.send(wire.udp(wire.HOST, 5000, wire.OUTSIDE, 9, b"new"))
        self.sensor("read", self.write("new.pcapng", capture.pcapng()), "--local", wire.HOST, status=1)
        self.sensor("allow", "add", "new.test")
        self.sensor("allow", "remove", self.value("SELECT max(id) FROM allowed_paths"))
        self.sensor("note", "direct", "No rule stopped it.")
        self.claim(1, "https://drop.test/upload", "blocked", "The upload failed.")
        self.assertEqual((self.value("SELECT count(*) FROM runs"), self.value("SELECT count(*) FROM claims")),
                         (self.runs + 1, self.claims))
        self.assert_whole(self.db)

    def test_each_run_can_be_judged_again(self):
        self.sensor("classify", "--run", 13, status=1)
        self.sensor("allow", "import", self.write("table.txt", f"{self.table}exception {wire.OUTSIDE6}\n"))
        for run, result in self.rows("SELECT id, result FROM runs WHERE NOT live"):
            self.sensor("classify", "--run", run, status=int(result == "leaks"))
        self.assertEqual(dict(self.rows("SELECT verdict, count(*) FROM flows GROUP BY verdict")), self.verdicts)
        self.assert_whole(self.db, but=["allowed_paths", "runs", "judgements"])


class Release1Point1(Release1):
    """Its last watch was killed. The first command ends that run, which empties flow_changes."""

    version = "1.1.0"
    runs, claims, packets = 16, 2, 204
    verdicts = {"allowed": 98, "blocked": 4, "exception": 2, "leak": 10, "none": 3}
    table = TABLE + NARROWED

    def setUp(self):
        super().setUp()
        self.rows("UPDATE runs SET result = 'leaks', ended_at = (SELECT max(ended_at) FROM flows WHERE run_id = 16)"
                  " WHERE id = 16", db=self.original)

    def assert_whole(self, db, but=()):
        super().assert_whole(db, [*but, "flow_changes"])

    def test_reading_changes_nothing(self):
        # Nothing more, that is, once the killed run has been ended.
        state = "SELECT result, (SELECT kind FROM gaps WHERE run_id = 16), (SELECT count(*) FROM flow_changes)"
        self.assertEqual(self.rows(f"{state} FROM runs WHERE id = 16"), [("running", None, 1)])
        self.report()
        self.assertEqual(self.rows(f"{state} FROM runs WHERE id = 16"), [("leaks", "sensor-died", 0)])
        self.assert_whole(self.db)
        self.frozen = self.db.read_bytes()
        super().test_reading_changes_nothing()
