"""The bundle of every release still verifies, and its database still opens.

If it fails after a change, released bundles would be called altered. By the kind of fault:

- `verdict`: raise RULES_EDITION, and keep the old rule for the judge's earlier editions.
- `packets`: raise PARSERS_EDITION, and add a row to parser_changes.c.
- `derived`, of a report: raise REPORT_EDITION. Of another file: undo the change for released formats.

See tests/fixtures/freeze_bundle.py.
"""
import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

from tests.support.campaign import CANARY, CampaignTest, contents, sum_again
from tests.support.harness import ROOT

LEAKS = {"bundle-1.0.0.tar.gz": 5, "bundle-1.1.0.tar.gz": 8}
# The "openings" bundle has only the clients' side of each connection.
ODD_TRAFFIC = {"odd-traffic-1.0.0-openings.tar.gz", "odd-traffic-1.0.0.tar.gz", "odd-traffic-1.1.0.tar.gz"}


class OldBundles(CampaignTest):
    def unpacked(self, pattern):
        archives = sorted((ROOT / "tests/fixtures").glob(pattern))
        self.assertNotEqual(archives, [])
        for archive in archives:
            folder = self.dir / archive.name
            folder.mkdir()
            subprocess.run(["tar", "-xzmf", archive, "-C", folder], check=True)
            yield folder

    def test_each_release(self):
        for folder in self.unpacked("bundle-*.tar.gz"):
            with self.subTest(folder.name):
                before = contents(folder / "whole")
                self.sensor("verify", folder / "whole")
                # `verify` advises this, so it must not migrate the file.
                self.report("--db", folder / "whole/evidence.db")
                self.assertEqual(contents(folder / "whole"), before)
                self.sensor("verify", folder / "redacted")

                db = shutil.copy(folder / "whole/evidence.db", folder / "copy.db")
                self.assertEqual(self.report("--db", db)["totals"]["leaks"], LEAKS[folder.name])
                self.sensor("classify", "--run", 1, "--db", db, status=1)
                self.sensor("merge", folder / "whole/evidence.db", "--db", folder / "merged.db")
                self.assertEqual(self.value("SELECT count(*) FROM leaks", db=folder / "merged.db"), LEAKS[folder.name])

    def test_kept_keys_still_open_what_was_inside_tls(self):
        bundle = next(self.unpacked("bundle-1.1.0.tar.gz")) / "whole"
        canaries = self.write("canaries.txt", f"deploy-key={CANARY}\n")
        self.sensor("verify", bundle, "--canary", canaries)
        self.sensor("read", bundle / "evidence.pcapng", "--canary", canaries, status=1)
        self.assertEqual(self.rows("SELECT method, url_path FROM requests JOIN canary_hits USING (flow_id)"
                                   " WHERE decrypted"), [("POST", "/other/upload")])

        self.rows("UPDATE requests SET url_path = '/forged' WHERE host = 'tenant.drop.test'", db=bundle / "evidence.db")
        sum_again(bundle)
        self.assertIn("`url_path` of its request", self.sensor("verify", bundle, status=1).stdout)

    def test_traffic_that_is_read_differently_today(self):
        folders = list(self.unpacked("odd-traffic-*.tar.gz"))
        self.assertLessEqual(ODD_TRAFFIC, {folder.name for folder in folders})
        for folder in folders:
            with self.subTest(folder.name):
                self.sensor("verify", folder / "bundle")

    def test_edits_of_such_traffic_are_faults(self):
        tunnel = "flow_id IN (SELECT id FROM flows WHERE traits = 'socks tunnel' AND remote_port = 443)"
        edits = [(f"UPDATE names SET name = 'api.model.example' WHERE {tunnel}", "state the name 203.0.113.66"),
                 ("UPDATE flows SET payload_out = 1 WHERE run_id = 2", "`payload_out` of the flow is stored as 1")]
        for edit, says in edits:
            bundle = next(self.unpacked("odd-traffic-1.0.0.tar.gz")) / "bundle"
            with closing(sqlite3.connect(bundle / "evidence.db")) as db:
                db.executescript(edit)
            sum_again(bundle)
            faults = json.loads(self.sensor("verify", bundle, "--json", status=1).stdout)["faults"]
            self.assertIn(says, "\n".join(fault["message"] for fault in faults if fault["kind"] == "packets"))
            shutil.rmtree(bundle.parent)
