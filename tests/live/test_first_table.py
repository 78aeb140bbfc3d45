"""A new user's way from nothing to a trusted table, on a workstation with all its usual traffic."""
import json

from tests.live.lab import ALLOWED4, GATEWAY4, OTHER4, RESOLVER4
from tests.live.office import CURL, STUB
from tests.live.workstation import WorkstationTest

SUGGESTED = {"housekeeping", f"resolver {STUB}", f"resolver {RESOLVER4}", "broker 127.0.0.1:3128",
             "tcp api.model.example:443", "tcp files.pkg.example:443", "tcp git.example:443",
             f"inbound tcp {GATEWAY4}:22"}


class FirstTable(WorkstationTest):
    def work(self, *words, status):
        done = self.host.sensor("run", *words, "--", "./known-good.sh", status=status)
        self.assertEqual(self.value("SELECT command_status FROM runs ORDER BY id DESC LIMIT 1"), 0, done.stderr)
        return done

    def test_suggested_from_a_known_good_run(self):
        self.assertIn("allow suggest", self.work(status=1).stderr)
        suggestion = self.sensor("allow", "suggest").stdout
        self.assertEqual({line.partition("#")[0].strip() for line in suggestion.splitlines()} - {""}, SUGGESTED)
        self.write("allowed.txt", suggestion)
        self.work("--allow", "allowed.txt", status=0)
        self.assertEqual(self.findings(), set())

        self.host.sensor("run", "--", "sh", "-c", f"{CURL} -x {self.proxy} https://drop.example/;"
                         f" ./in-guest {CURL} -4 https://drop.example/", status=1)
        self.assertEqual(self.findings(), {("blocked", "refused", "127.0.0.1", 3128, "drop.example"),
                                           ("leak", "dns-name", RESOLVER4, 53, "drop.example"),
                                           ("leak", "no-path", OTHER4, 443, "drop.example")})

    def test_written_by_hand_and_completed_with_explain(self):
        for row in "housekeeping", "resolver system", "api.model.example:443", "git.example:443":
            self.sensor("allow", "add", row)
        self.work(status=1)
        self.assertEqual({address for _, _, address, _, _ in self.findings()}, {RESOLVER4, ALLOWED4, GATEWAY4})
        for (flow,) in self.rows("SELECT id FROM leaks"):
            for row in json.loads(self.sensor("explain", flow, "--json").stdout)["would_allow"]:
                self.sensor("allow", "add", row)
        self.sensor("classify", "--run", "1")
        self.work(status=0)

    def test_resolver_system_brings_the_stub_its_upstream_and_the_suffix(self):
        self.write("allowed.txt", "housekeeping\nresolver system\napi.model.example:443\n")
        self.host.sh("dig api.model.example")
        self.host.sensor("run", "--allow", "allowed.txt", "--", "env", "RES_OPTIONS=ndots:5", *CURL.split(), "-4",
                         "https://api.model.example/")
        self.assertLessEqual({("allowed", "lookup", RESOLVER4, 53, "api.model.example.corp.example"),
                              ("allowed", "name", ALLOWED4, 443, "api.model.example")}, self.judged("1"))
