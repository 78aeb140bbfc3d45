"""Removing old runs."""
import gzip
import json
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import datetime

from tests.support import rounds, wire
from tests.support.harness import ROOT, SENSOR
from tests.support.rounds import RoundsTest

DAY = 86400


def days_ago(days):
    return wire.Capture(start=int(time.time() - days * DAY) * wire.SECOND)


def flood(capture, count):
    for port in range(count):
        capture.send(wire.udp(wire.HOST, 1024 + port, wire.OUTSIDE, 9000, b"x" * 200))
    return capture


class Prune(RoundsTest):
    def prune(self, *words):
        return json.loads(self.sensor("prune", "--json", *words).stdout)

    def runs(self):
        return [run for (run,) in self.rows("SELECT id FROM runs ORDER BY id")]

    def assert_sound(self):
        self.assertEqual(self.rows("PRAGMA foreign_key_check"), [])
        self.assertEqual(self.rows("PRAGMA integrity_check"), [("ok",)])
        self.sensor("export", "bundle")
        self.sensor("verify", "bundle")

    def test_old_runs_go_whole_and_the_rest_is_untouched(self):
        self.read(rounds.leak(rounds.quiet(days_ago(1))), "--attempt", "new")
        kept = self.dump()
        self.read(rounds.refused(rounds.leak(rounds.quiet(days_ago(40)))), "--attempt", "old")
        self.write("claims.csv", "destination,outcome\ndrop.test,blocked\n")
        self.sensor("claims", "import", "claims.csv")
        self.sensor("classify", "--run", 2, status=1)
        self.assertIn("Removed 1 run with 4 flows", self.sensor("prune", "--older-than", "30d").stdout)
        self.assertEqual(self.dump(), kept)
        self.assert_sound()

    def test_dry_run(self):
        self.read(rounds.leak(days_ago(40)))
        before = self.db.read_bytes()
        self.assertRegex(self.sensor("prune", "--before", "30d", "--dry-run").stdout,
                         "run 1 on .*, leaks, 1 flow: would be removed\nWould remove 1 run")
        self.assertEqual(self.db.read_bytes(), before)

    def test_runs_with_findings_are_spared(self):
        for capture in (rounds.quiet(), rounds.leak(), rounds.refused(), rounds.canary_by_allowed_path(),
                        rounds.contact(rounds.DEPLOY, 22), rounds.cut_short(rounds.quiet())):
            self.read(capture)
        said = self.prune("--before", "2999-01-01", "--keep-findings")
        self.assertEqual((said["removed"], said["spared"]), (2, 4))
        self.assertEqual(self.runs(), [2, 3, 4, 5])

    def test_times_and_ages_as_people_type_them(self):
        self.read(rounds.quiet())

        def cutoff(text):
            return datetime.fromisoformat(self.prune("--dry-run", "--before", text)["before"][:-1] + "+00:00")

        for text in ("2026-10-31", "2026-10-31T00:00:00Z", "2026-10-31 02:00+02:00", "2026-10-31 00:00 UTC"):
            self.assertEqual(cutoff(text).isoformat(), "2026-10-31T00:00:00+00:00", text)
        for text, days in (("30d", 30), ("30 days", 30), ("30 Days ago", 30), ("36h", 1.5), ("1.5d", 1.5), ("now", 0),
                           ("1d12h", 1.5), ("2 weeks, 1 day", 15), ("6 months", 180), ("1y", 365), ("720min", 0.5),
                           ("yesterday", 1), ("11h60m", 0.5), ("1d 11 Hours 60 m ago", 1.5)):
            start = time.time()
            then = cutoff(text).timestamp() + days * DAY
            self.assertTrue(start - 1 <= then <= time.time() + 1, text)

    def test_what_is_unclear_removes_nothing(self):
        self.read(rounds.quiet(days_ago(400)))
        for text, cause in (("6m", "minutes or months"), ("6M ago", "minutes or months"), ("30", "neither"),
                            ("", "neither"), ("-30d", "neither"), ("1,5d", "neither"), ("2026-02-30", "neither"),
                            ("31/10/2026", "neither"), ("9" * 400 + "d", "neither"), ("1e3d", "neither"),
                            ("2026-10-31 12:00", "time zone"), ("1y6m", "minutes or months"),
                            ("1 year, 1 M ago", "minutes or months")):
            self.assertRegex(self.sensor("prune", f"--before={text}", status=2).stderr, f"--before.*({cause}|empty)")
        self.assertIn("--older-than", self.sensor("prune", status=2).stderr)
        self.assertEqual(self.runs(), [1])

    def test_the_space_comes_back(self):
        self.read(flood(days_ago(40), 5000))
        self.read(rounds.leak(days_ago(1)))
        before = self.db.stat().st_size
        said = self.prune("--before", "30d")
        self.assertEqual((said["bytes_before"], said["bytes_after"]), (before, self.db.stat().st_size))
        self.assertLess(said["bytes_after"], before / 3)
        self.assert_sound()

    def test_the_space_comes_back_in_a_database_of_release_1(self):
        self.db.write_bytes(gzip.decompress((ROOT / "tests/fixtures/database-1.0.0.db.gz").read_bytes()))
        old = self.runs()
        self.read(flood(wire.Capture(start=10**9 * wire.SECOND), 5000))
        before = self.db.stat().st_size
        self.assertEqual(self.value("PRAGMA auto_vacuum"), 0)
        self.prune("--before", "2002-01-01")
        self.assertLess(self.db.stat().st_size, before / 3)
        self.assertEqual(self.runs(), old)
        self.assert_sound()

    def test_a_reader_delays_only_the_shrinking(self):
        self.read(flood(days_ago(40), 5000))
        before = self.db.stat().st_size
        with closing(sqlite3.connect(self.db)) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM runs").fetchall()
            self.assertIn("shrinks only at a later write", self.sensor("prune", "--before", "30d").stderr)
        self.assertEqual(self.runs(), [])
        self.assertLess(self.db.stat().st_size, before / 3)

    def test_a_kill_leaves_each_run_whole_or_gone(self):
        for _ in range(4):
            self.read(flood(days_ago(40), 10_000))
        self.read(rounds.leak(days_ago(1)))
        sizes = ("SELECT run_id, count(DISTINCT f.id), count(p.id) FROM flows f"
                 " LEFT JOIN packets p ON p.flow_id = f.id GROUP BY run_id")
        whole = self.rows(sizes)
        for delay in 0.02, 0.05, 0.1, 0.2, 0.3:
            with subprocess.Popen([SENSOR, "prune", "--before", "30d"], cwd=self.dir,
                                  stdout=subprocess.DEVNULL) as process:
                time.sleep(delay)
                process.kill()
            self.assertEqual(self.rows(sizes), [row for row in whole if row[0] in self.runs()])
        self.prune("--before", "30d")
        self.assertEqual((self.runs(), self.value("PRAGMA freelist_count")), ([5], 0))
        self.assert_sound()

    def test_the_file_stops_growing(self):
        sizes = []
        for day in range(12, 0, -1):
            self.read(flood(days_ago(day), 1000))
            self.prune("--older-than", f"{day + 2.5}d")
            sizes.append(self.db.stat().st_size)
        self.assertEqual(len(self.runs()), 3)
        self.assertLess(max(sizes[3:]), 1.1 * sizes[2])
