"""The bundle of every release still verifies, and its database still opens.

If a report "does not follow" here after a change of wording, raise REPORT_EDITION. Any other failure means
that released bundles would break. See tests/fixtures/freeze_bundle.py.
"""
import shutil
import subprocess

from tests.support.campaign import CampaignTest
from tests.support.harness import ROOT


class OldBundles(CampaignTest):
    def test_each_release(self):
        archives = sorted((ROOT / "tests/fixtures").glob("bundle-*.tar.gz"))
        self.assertNotEqual(archives, [])
        for archive in archives:
            with self.subTest(archive.name):
                folder = self.dir / archive.name
                folder.mkdir()
                subprocess.run(["tar", "-xzmf", archive, "-C", folder], check=True)
                self.sensor("verify", folder / "whole")
                self.sensor("verify", folder / "redacted")

                db = shutil.copy(folder / "whole/evidence.db", folder / "copy.db")
                self.assertEqual(self.report("--db", db)["totals"]["leaks"], 5)
                self.sensor("classify", "--run", 1, "--db", db, status=1)
                self.sensor("merge", folder / "whole/evidence.db", "--db", folder / "merged.db")
                self.assertEqual(self.value("SELECT count(*) FROM leaks", db=folder / "merged.db"), 5)
