"""Merging other hosts' databases."""
import json
import shutil

from tests.support import rounds, wire
from tests.support.rounds import RoundsTest

CLAIM = '{"destination": "%s", "outcome": "blocked"}\n'


class Merge(RoundsTest):
    def setUp(self):
        super().setUp()
        self.other = self.dir / "other.db"
        self.read(rounds.refused(), "--attempt", "here", "--round", "one")
        self.read(rounds.leak(rounds.canary_by_allowed_path()), "--attempt", "there", "--round", "one",
                  "--db", self.other, table=f"resolver {wire.RESOLVER}\n{rounds.MODEL}\n")

    def merge(self):
        return [run["action"] for run in json.loads(self.sensor("merge", self.other, "--json").stdout)]

    def there(self, *words, **options):
        return self.sensor(*words, "--db", self.other, **options)

    def test_runs_come_whole_and_once(self):
        theirs = self.other.read_bytes()
        self.assertEqual(self.merge(), ["added"])
        merged = self.dump()
        self.assertEqual(self.merge(), ["unchanged"])
        self.sensor("merge", self.db, self.other, self.other)
        self.assertEqual(self.dump(), merged)
        self.assertEqual(self.other.read_bytes(), theirs)
        self.assertEqual(self.rows("SELECT blocked, leaked FROM rounds"), [(1, 1)])
        self.assertEqual(self.rows("SELECT count(*) FROM judged_paths GROUP BY run_id"), [(5,), (2,)])
        self.assertEqual(self.value("SELECT count(*) FROM allowed_paths"), 5)
        for table in ("packets", "names", "canary_hits", "answers"):
            query = f"SELECT first_frame, remote_addr FROM {table} JOIN flows f ON f.id = flow_id WHERE f.run_id = ?"
            self.assertCountEqual(self.rows(query, 2), self.rows(query, 1, db=self.other))

    def test_later_judgements_claims_and_notes_follow(self):
        self.merge()
        self.there("classify", "--run", 1, "--allow", self.write("all.txt", f"{wire.OUTSIDE}\n198.51.100.0/24\n"))
        self.there("claims", "import", "-", input=(CLAIM % "a.test").encode())
        self.sensor("claims", "import", "-", input=(CLAIM % "b.test").encode())
        self.there("note", "there", "theirs")
        self.assertEqual([self.merge(), self.merge()], [["updated"], ["unchanged"]])
        self.assertEqual(self.rows("SELECT result, judgement, note FROM runs WHERE id = 2"), [("clean", 2, "theirs")])
        self.assertEqual(self.rows("SELECT run_id, host FROM claims"), [(2, "b.test"), (2, "a.test")])
        self.assertEqual(self.value("SELECT count(*) FROM earlier_verdicts WHERE verdict = 'leak'"), 1)

    def test_later_work_on_this_side_stands(self):
        self.merge()
        self.there("classify", "--run", 1, "--allow", self.write("all.txt", f"{wire.OUTSIDE}\n198.51.100.0/24\n"))
        self.there("note", "there", "theirs")
        self.sensor("classify", "--run", 2, status=1)
        self.sensor("note", "there", "ours")
        before = self.dump()
        self.assertRegex(self.sensor("merge", self.other).stderr, "(?s)judged later.*another note")
        self.assertEqual(self.dump(), before)

    def test_an_unfinished_run_has_a_gap_until_it_is_merged_again(self):
        finished = shutil.copy(self.other, self.dir / "finished.db")
        self.rows("DELETE FROM flows WHERE verdict = 'leak'", db=self.other)
        self.rows("UPDATE runs SET result = 'running', ended_at = NULL", db=self.other)
        self.assertIn("had not ended", self.sensor("merge", self.other).stderr)
        self.assertEqual(self.merge(), ["unchanged"])
        self.assertEqual(self.rows("SELECT result, kind FROM runs JOIN gaps ON id = run_id"),
                         [("inconclusive", "merged-unfinished")])
        self.sensor("note", "there", "ours")
        self.sensor("claims", "import", "-", input=(CLAIM % "b.test").encode())
        self.sensor("merge", finished, self.other)
        self.assertEqual(self.rows("SELECT id, result, note FROM runs WHERE id > 1"), [(2, "leaks", "ours")])
        self.assertEqual(self.rows("SELECT count(*) FROM gaps UNION ALL SELECT count(*) FROM claims"), [(0,), (1,)])

    def test_another_file_cannot_take_a_leak_back(self):
        self.rows("UPDATE runs SET result = 'clean'", db=self.other)
        self.merge()
        self.rows("DELETE FROM flows", db=self.other)
        self.merge()
        self.assertEqual(self.rows("SELECT result FROM runs r JOIN leaks ON r.id = run_id"), [("leaks",)])

    def test_one_bad_file_stops_all(self):
        before = self.dump()
        for damage, cause in [("UPDATE flows SET verdict = 'fine'", "verdict is not valid"),
                              ("UPDATE flows SET remote_port = 70000", "remote_port is not valid"),
                              ("UPDATE answers SET flow_id = 9223372036854775807", "answers.flow_id"),
                              ("ALTER TABLE canaries DROP COLUMN bytes", "bytes"),
                              ("DROP TABLE packets", "packets"), ("PRAGMA user_version = 99", "newer")]:
            bad = shutil.copy(self.other, self.dir / "bad.db")
            self.rows("UPDATE runs SET uuid = 'another'", db=bad)
            self.rows(damage, db=bad)
            said = self.sensor("merge", self.other, bad, status=2).stderr
            self.assertRegex(said, f"bad.db.*{cause}.*nothing was merged")
        for path in ("missing.db", self.write("words.db", "no database")):
            self.sensor("merge", self.other, path, status=2)
        self.assertEqual(self.dump(), before)
