"""Bundles of a live `watch` behind a real firewall, during the run and after it."""
import json

from tests.live.firewalls import DROPPED, OPEN, FirewallTest, knock, nft_default_deny
from tests.live.lab import OTHER4, OTHER6

FINDINGS = "select distinct verdict, proto, remote_addr, remote_port from flows where verdict in ('leak', 'blocked')"


class Bundle(FirewallTest):
    def test_two_rounds_in_one_watch(self):
        self.nft(nft_default_deny("output"))
        watch = self.watch()
        for name, port, status in ("1", OPEN, 1), ("2", DROPPED, 0):
            tries = knock(("udp", OTHER4, port), ("tcp-briefly", OTHER6, port))
            self.host.sensor("attempt", "direct", "--round", name, "--", "sh", "-c", tries, status=status)
        self.sensor("export", "during")
        watch.stop(1)
        self.sensor("export", "after")
        self.sensor("export", "retest", "--round", "2")

        for name, result, gaps in ("during", "leaks", ["still-running"]), ("after", "leaks", []), ("retest", "clean",
                                                                                                   []):
            self.sensor("verify", name)
            report = json.loads((self.dir / name / "report.json").read_text())
            self.assertEqual((report["result"], [gap["kind"] for gap in report["gaps"]]), (result, gaps))
            self.assertEqual([change["change"] for change in report["changes"]], ["fixed"])
        self.assertIn("table inet guard", (self.dir / "after/ruleset.1.txt").read_text())
        self.sensor("read", "after/evidence.pcapng", "--allow", "after/allowed-paths.txt", "--db", "again.db", status=1)
        self.assertCountEqual(self.rows(FINDINGS, db=self.dir / "again.db"), self.rows(FINDINGS))
