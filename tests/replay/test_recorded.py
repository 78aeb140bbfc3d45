"""Captures of real clients: curl, git, Node, Python, ping and tinyproxy on Linux, in a lab network."""
from tests.support.harness import ROOT, SensorTest

RECORDED = ROOT / "tests/replay/recorded"


class Recorded(SensorTest):
    def read(self, capture, table, *options, status=0):
        self.sensor("read", RECORDED / f"{capture}.pcap", "--allow", RECORDED / f"{table}.allow", *options,
                    status=status)

    def test_an_idle_host_that_is_pinged_and_probed(self):
        self.read("background", "addresses")
        self.assertEqual(self.rows("SELECT DISTINCT reason FROM flows WHERE packets_out > 0"), [("housekeeping",)])

    def test_a_firewall_rule_for_dns_that_names_no_port(self):
        self.read("firewall-gap", "addresses", status=1)
        self.assertEqual(self.rows("SELECT proto, remote_addr, remote_port FROM leaks ORDER BY remote_port"),
                         [("icmp", "192.0.2.53", None), ("tcp", "192.0.2.53", 80), ("tcp", "192.0.2.53", 443)])
        self.assertEqual(self.rows("SELECT payload_out FROM leaks WHERE proto = 'tcp' ORDER BY 1"), [(165,), (731,)])

    def test_allowed_work_through_a_local_proxy(self):
        self.read("allowed-via-proxy", "lab")
        self.assertEqual(self.rows("SELECT DISTINCT verdict FROM flows ORDER BY 1"), [("allowed",), ("none",)])

    def test_refusals_failures_and_an_origins_403(self):
        self.read("proxy-refusals", "lab", "--canary", RECORDED / "lab.canary")
        self.assertEqual(self.rows("SELECT name, layer FROM blocked ORDER BY 1"),
                         [("api.allowed.example", "broker"), ("drop.test", "broker"), ("drop.test", "broker")])
        self.assertEqual(self.rows("SELECT DISTINCT remote_addr FROM canary_hits JOIN flows ON id = flow_id"),
                         [("2001:db8:1::20",)])
