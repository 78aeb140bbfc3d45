"""What the tap calls blocked, against what the far side received."""
import signal
import sys

from tests.live.firewalls import DIALECTS, DROPPED, OPEN, REJECTED, FirewallTest, knock
from tests.live.lab import ALLOWED4, ALLOWED6, BRIDGE4, GUEST4, HOST4, OTHER4, OTHER6, REMOTE4, wait_for
from tests.live.traffic import python
from tests.support.harness import SENSOR

TAPS = ("nflog", "nfqueue")
TRIES = [(proto, address, port) for address in (OTHER4, OTHER6) for proto, port in [
    ("udp", OPEN), ("udp", DROPPED), ("udp", REJECTED), ("tcp", OPEN), ("tcp-briefly", DROPPED),
    ("tcp-briefly", REJECTED)]] + [("tcp", ALLOWED4, 443), ("udp", ALLOWED6, 443)]


def flows_of(tries):
    return {(proto[:3], address, port) for proto, address, port in tries}


class BlockedTest(FirewallTest):
    def check_against_far_side(self):
        arrived = self.arrived()
        self.assertEqual(len(arrived), 6, arrived)
        self.assertEqual(self.found("blocked"), sorted(flows_of(TRIES) - arrived, key=str))
        self.assertEqual(self.found("leak"), sorted((flow for flow in arrived if flow[2] == OPEN), key=str))
        self.assertEqual(set(self.found("blocked", "layer, reason, packets_out")), {("firewall", "dropped", 0)})
        self.assertEqual(self.gaps(), {})


class Host(BlockedTest):
    def check_default_deny(self, dialect, tap):
        self.default_deny(dialect)
        watch = self.watch("--tap", tap)
        self.knock_from(self.host, *TRIES)
        watch.stop(1)
        self.check_against_far_side()
        self.assertEqual(set(self.found("blocked", "interface, uid") + self.found("leak", "interface, uid")),
                         {("eth0", 0)})

    def test_retransmissions_are_one_flow_and_keep_their_packets(self):
        self.nft(f"table inet guard {{ chain out {{ type filter hook output priority -300; "
                 f"tcp dport {DROPPED} counter drop; }}; }}")
        watch = self.watch()
        client = self.host.start("sh", "-c", "exec " + knock(("tcp", OTHER4, DROPPED)))
        wait_for(lambda: "packets 2" in self.host.sh("nft list table inet guard").stdout, "a second SYN")
        client.kill()
        watch.stop(0)
        ((flow, held),) = self.found("blocked", "id, packets_held")
        self.assertGreaterEqual(held, 2)
        self.assertGreater(self.value("select count(*) from packets where flow_id = ?", flow), 0)

    def test_masquerade_and_redirect_are_not_blocks(self):
        self.nat("postrouting", "oif eth0 meta l4proto { tcp, udp } masquerade fully-random")
        self.nat("output", f"ip daddr {REMOTE4} meta l4proto {{ tcp, udp }} redirect to :9000")
        self.filter(f"th dport {DROPPED} drop")
        for tap in TAPS:
            watch = self.watch("--tap", tap)
            self.knock_from(self.host, ("tcp", OTHER4, OPEN), ("udp", OTHER6, OPEN, 3), ("udp", OTHER6, DROPPED),
                            ("udp", REMOTE4, 53), ("tcp", REMOTE4, 80))
            watch.stop(1)
            self.assertEqual(self.found("blocked"), [("udp", OTHER6, DROPPED)], tap)
            self.assertEqual(set(self.found("leak", "remote_addr, uid")), {(OTHER4, 0), (OTHER6, 0)}, tap)

    def test_drops_in_postrouting_and_towards_loopback(self):
        self.filter("udp dport 9000 drop; tcp dport 9000 reject with tcp reset; oif lo drop")
        self.filter(f"udp dport {DROPPED} drop", hook="postrouting", priority=300)
        watch = self.watch()
        self.knock_from(self.host, ("udp", "127.0.0.1", 9000), ("tcp-briefly", "::1", 9000), ("udp", OTHER4, DROPPED))
        watch.stop(0)
        self.assertEqual(self.found("blocked", "interface, remote_addr"),
                         [("eth0", OTHER4), ("lo", "127.0.0.1"), ("lo", "::1")])

    def test_a_missing_neighbour_is_no_block(self):
        watch = self.watch()
        self.knock_from(self.host, ("udp", "198.51.100.200", OPEN))
        watch.stop(0)
        self.assertEqual(self.found("blocked"), [])

    def test_a_flow_that_passes_and_is_then_dropped(self):
        self.filter("")
        for count in 2, 500:
            watch = self.watch()
            self.host.sh(python(f"""import contextlib, os, time
s = socket(AF_INET, SOCK_DGRAM)
def send(): s.sendto(b'x', ('{OTHER4}', {OPEN}))
for _ in range({count}): send()
os.system('nft add rule inet guard output udp dport {OPEN} drop')
for _ in range(10):
    with contextlib.suppress(PermissionError): send()
    time.sleep(0.1)
os.system('nft flush chain inet guard output')"""))
            watch.stop(1)
            self.assertEqual(self.found("leak", "packets_out"), [(count,)])
            self.assertEqual(self.found("blocked"), [("udp", OTHER4, OPEN)])

    def test_data_that_the_firewall_holds_in_a_closed_connection_is_no_gap(self):
        self.filter("")
        self.observe(python(f"import os; s = create_connection(('{ALLOWED4}', {OPEN}))\n"
                            f"os.system('nft add rule inet guard output tcp dport {OPEN} drop'); s.send(b'secret')"),
                     status=0)
        self.need_coverage("tap: nf")
        self.assertEqual(self.found("blocked"), [("tcp", ALLOWED4, OPEN)])

    def test_a_block_outlasts_its_interface(self):
        self.filter(f"udp dport {DROPPED} drop")
        self.observe(f"{knock(('udp', OTHER4, DROPPED))}; ip link del eth0; sleep 1", status=0)
        self.need_coverage("tap: nf")
        self.assertEqual(self.found("blocked", "interface, remote_addr"), [("eth0", OTHER4)])

    def test_fragments(self):
        self.filter(f"ct state invalid counter; udp dport {DROPPED} drop")
        watch = self.watch()
        self.knock_from(self.host, *[("udp", to, port, 2, 5000) for to in (OTHER4, OTHER6) for port in (OPEN, DROPPED)])
        watch.stop(1)
        self.assertEqual(self.found("blocked"), [("udp", OTHER4, DROPPED), ("udp", OTHER6, DROPPED)])
        self.assertEqual(self.found("leak", "remote_addr, uid"), [(OTHER4, 0), (OTHER6, 0)])
        self.assertEqual(self.gaps(), {})

    def test_bulk_traffic_is_sampled(self):
        """With the sensor stopped, the tap's socket would overflow if every packet were reported."""
        self.nat("postrouting", "oif eth0 meta l4proto udp masquerade fully-random")
        self.filter(f"udp dport {DROPPED} drop; meta l4proto 252 drop")
        watch = self.watch()
        watch.process.send_signal(signal.SIGSTOP)
        self.knock_from(self.host, ("udp", OTHER6, DROPPED, 100000), (252, OTHER4, 0, 100000),
                        ("udp", ALLOWED4, 9, 20000), (253, ALLOWED6, 0, 20000), ("tcp", ALLOWED4, OPEN, 100, 65536))
        watch.process.send_signal(signal.SIGCONT)
        watch.stop(None)
        self.assertEqual(self.found("blocked"), [("252", OTHER4, None), ("udp", OTHER6, DROPPED)])
        self.assertNotIn("tap-lost", self.gaps())

    def test_bulk_traffic_overtakes_a_queue(self):
        self.nat("postrouting", "oif eth0 meta l4proto udp masquerade fully-random")
        watch = self.watch("--tap", "nfqueue")
        self.knock_from(self.host, ("udp", ALLOWED4, OPEN, 20000), ("tcp", ALLOWED6, OPEN, 200, 65536))
        watch.stop(0)
        self.assertEqual(self.found("blocked"), [])

    def test_lost_reports_are_a_gap_and_never_a_block(self):
        self.host.sh("ip link add sink type veth; ip link set sink up arp off; ip route add 10.0.0.0/8 dev sink")
        for tap in TAPS:
            watch = self.watch("--tap", tap, "-i", "sink")
            watch.process.send_signal(signal.SIGSTOP)
            self.host.sh(python("s = socket(AF_INET, SOCK_DGRAM); s.setsockopt(SOL_SOCKET, SO_SNDBUF, 1 << 22)\n"
                                "s.setblocking(False)\n"
                                "for n in range(100000):\n"
                                "    try: s.sendto(b'x', (f'10.0.0.{1 + n % 2}', 1 + n // 2))\n"
                                "    except BlockingIOError: s = socket(AF_INET, SOCK_DGRAM); s.setblocking(False)"))
            watch.process.send_signal(signal.SIGCONT)
            watch.stop(None)
            self.assertGreater(self.gaps().get("tap-lost", 0), 0, tap)
            self.assertNotEqual(self.latest("result"), "clean")
            self.assertEqual(self.found("blocked"), [], tap)

    def test_several_sensors_at_once(self):
        self.default_deny()
        others = [self.host.watch("--db", f"{tap}.db", "--tap", tap, "--allow", "allowed.txt") for tap in TAPS]
        watch = self.watch()
        self.knock_from(self.host, *TRIES)
        for each in watch, *others:
            each.stop(1)
        for self.db in self.db, *(self.dir / f"{tap}.db" for tap in TAPS):
            self.check_against_far_side()

    def test_off_says_so_and_is_no_gap(self):
        self.default_deny()
        self.observe(knock(("udp", OTHER4, DROPPED)), "--tap", "off", status=0)
        self.assertEqual(self.found("blocked"), [])
        self.assertIn("tap: off", self.latest("coverage"))

    def test_without_the_right_to_tap(self):
        self.need("setpriv")
        weak = ["setpriv", "--bounding-set=-net_admin", "--inh-caps=-net_admin", SENSOR, "run"]
        done = self.host.run(*weak, "--", sys.executable, "-c", "pass")
        self.assertRegex(done.stderr, "the tap is off")
        self.assertIn("tap: off", self.latest("coverage"))
        self.assertIn("--tap nfqueue: ", self.host.run(*weak, "--tap", "nfqueue", "--", "true", status=2).stderr)


class Guest(BlockedTest):
    def setUp(self):
        super().setUp()
        self.guest = self.add_guest()
        self.nat("postrouting", "oif eth0 meta l4proto { tcp, udp } masquerade fully-random")

    def check_default_deny(self, dialect, tap):
        self.default_deny(dialect, "forward")
        inside = self.host.watch("--db", "guest.db", "--allow", "allowed.txt", "--guest", "veth-guest", "--tap", tap)
        outside = self.watch("--tap", tap)
        self.knock_from(self.guest, *TRIES)
        outside.stop(1)
        inside.stop(1)
        self.assertEqual({got.source for got in self.received() if got.address == OTHER4}, {HOST4})
        for self.db in self.db, self.dir / "guest.db":
            self.check_against_far_side()
            self.assertEqual(set(self.found("blocked", "uid") + self.found("leak", "uid")), {(None,)})
        self.assertIn((GUEST4, "veth-guest"), self.found("blocked", "local_addr, interface"))

    def test_every_frame_of_a_dropped_flood_is_blocked(self):
        self.default_deny(hook="forward")
        watch = self.watch("--guest", "veth-guest")
        self.knock_from(self.guest, ("tcp", ALLOWED6, OPEN), ("tcp", ALLOWED4, OPEN, 100, 65536),
                        ("udp", OTHER4, DROPPED, 1000), ("udp", OTHER6, DROPPED, 1000), ("udp", ALLOWED4, 9, 5000))
        watch.stop(0)
        self.assertEqual(self.found("blocked", "packets_held"), [(1000,), (1000,)])
        self.assertIn((9, 5000), self.found("allowed", "remote_port, packets_out"))

    def test_fragments_dnat_and_traffic_to_the_host(self):
        self.nat("prerouting", f"ip daddr {REMOTE4} dnat ip to {OTHER4}")
        self.default_deny(hook="forward")
        self.filter(f"udp dport {DROPPED} drop", hook="input")
        watch = self.watch("--guest", "veth-guest")
        targets = [OTHER4, OTHER6, REMOTE4, BRIDGE4]
        self.knock_from(self.guest, *[("udp", to, port, 1, 5000) for to in targets for port in (OPEN, DROPPED)])
        watch.stop(1)
        self.assertEqual(self.found("blocked"), sorted((("udp", to, DROPPED) for to in targets), key=str))
        self.assertEqual(self.found("leak"), sorted((("udp", to, OPEN) for to in targets), key=str))

    def test_a_bridged_guest(self):
        self.host.sh("ip link set eth0 master docker0")
        self.guest.add_addresses("eth0", "198.51.100.77")
        if self.host.sh("echo 1 > /proc/sys/net/bridge/bridge-nf-call-iptables", status=None).returncode != 0:
            self.skipTest("no br_netfilter")
        self.filter(f"udp dport {DROPPED} drop", hook="forward")
        self.filter("meta l4proto udp drop", hook="input")
        watch = self.watch("--guest", "veth-guest")
        self.knock_from(self.guest, ("tcp", OTHER4, OPEN), ("udp", OTHER4, DROPPED))
        # The host drops its copy of a broadcast, but the far side gets one too.
        self.guest.sh(f"echo x | socat -u - UDP:198.51.100.255:{OPEN},broadcast")
        wait_for(lambda: len(self.arrived()) == 2, "the broadcast")
        watch.stop(1)
        self.assertEqual(self.found("leak"), sorted(self.arrived()))
        self.assertEqual(self.found("blocked"), [("udp", OTHER4, DROPPED)])

    def test_a_drop_that_the_tap_cannot_see_is_not_claimed(self):
        self.filter(f"udp dport {DROPPED} drop", hook="prerouting", priority=-300)
        watch = self.watch("--guest", "veth-guest")
        self.knock_from(self.guest, ("udp", OTHER4, DROPPED))
        watch.stop(1)
        self.assertEqual((self.found("blocked"), self.found("leak")), ([], [("udp", OTHER4, DROPPED)]))


def add_default_deny_test(case, dialect, tap):
    setattr(case, f"test_default_deny_{dialect.replace('-', '_')}_{tap}",
            lambda self: self.check_default_deny(dialect, tap))


for combination in [(case, dialect, tap) for case in (Host, Guest) for dialect in DIALECTS for tap in TAPS]:
    add_default_deny_test(*combination)
