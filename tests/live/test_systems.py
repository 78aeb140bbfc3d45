"""The code that is macOS's and FreeBSD's own, with stand-ins for those kernels. See tests/standins."""
import json
import plistlib
import shlex
import struct

from tests.live.lab import ALLOWED4, HOST4, OTHER4, OTHER6, RESOLVER4
from tests.live.systems import System
from tests.live.traffic import TrafficTest, await_file, python, udp
from tests.support import wire
from tests.support.harness import ROOT, SENSOR

LOGGED = "block return out log all\npass out inet proto udp from any to any port = 7000 keep state\n"
PROBES = "--leak", f"{OTHER4}:7000", "--block", f"[{OTHER6}]:7001"
# It holds no descriptor of the command's, so only the system can tell of it.
ORPHAN = python("import subprocess; subprocess.Popen(['sleep', '60'], stdin=-3, stdout=-3, stderr=-3)")
SCUTIL = f"""DNS configuration

resolver #1
  search domain[0] : corp.example
  nameserver[0] : {RESOLVER4}
  nameserver[1] : fe80::1%en0
  if_index : 6 (en0)
  flags    : Request A records, Request AAAA records
  reach    : 0x00020002 (Reachable,Directly Reachable Address)

resolver #2
  domain   : local
  options  : mdns
  timeout  : 5

resolver #3
  domain   : test
  nameserver[0] : {ALLOWED4}
  port     : 5300

DNS configuration (for scoped queries)

resolver #1
  nameserver[0] : {OTHER4}
  port     : 53
  if_index : 17 (utun3)
"""


class Both(System):
    def doctor(self, *words, status):
        self.checks = json.loads(self.on_system("doctor", "--json", *words, status=status).stdout)["checks"]
        self.assertFalse((self.dir / "pf/misused").exists())
        return {name: check["status"] for name, check in self.checks.items()
                if check["detail"] and check["status"] != "ok"}

    def test_a_leak_is_recorded_to_the_byte(self):
        self.on_system("run", "--", "sh", "-c", f"{udp(ALLOWED4)}; {udp(OTHER6, text='twelve-bytes')}", status=1)
        self.assertEqual(self.rows("SELECT remote_addr, interface, payload_out FROM leaks"), [(OTHER6, "eth0", 12)])
        self.assertEqual(self.rows("SELECT kind FROM gaps"), [])

    def test_a_block_scores_its_window_and_the_rules_are_stored(self):
        self.set_pf("Enabled", 'anchor "com.apple/*" all\n', anchor=LOGGED)
        self.add_pflog()
        self.block()
        self.boot(f"""
            "$sensor" watch 2>said & until grep -qx ready said; do sleep 0.02; done
            "$sensor" attempt upload -- sh -c {shlex.quote(udp(OTHER4))}
            kill $!; wait $!""")
        self.assertEqual(self.rows("SELECT label, outcome, layer FROM attempts"), [("upload", "blocked", "firewall")])
        self.assertEqual(self.value("SELECT ruleset FROM runs"), (
            '# pf is enabled\n# nat\nnat-anchor "com.apple/*" all\n# rules\nanchor "com.apple/*" all\n'
            f'# anchor com.apple\nanchor "agent" all\n# anchor com.apple/agent\n{LOGGED}'))

    def test_a_run_says_why_it_may_see_no_block(self):
        for status, rules, fault in ("Disabled", LOGGED, "pf is off"), ("Enabled", "block drop all", "without logging"):
            self.set_pf(status, rules)
            self.assertIn(fault, self.on_system("run", "--", "true").stderr)
            self.assertIn(fault, self.value("SELECT coverage FROM runs ORDER BY id DESC LIMIT 1"))

    def test_an_orphan_is_waited_for_and_named(self):
        self.on_system("run", "--wait", "0.2", "--", "sh", "-c", ORPHAN, status=3)
        self.assertRegex(self.value("SELECT detail FROM gaps WHERE kind = 'background-children'"), r": sleep \(pid")

    def test_an_older_orphan_is_not_the_commands(self):
        self.boot(f'{ORPHAN}; sleep 0.1; "$sensor" run -- true')

    def test_doctor_says_what_pf_lacks_and_sends_nothing(self):
        self.assertEqual(self.doctor(status=3), {
            "pf": "missing", "pflog": "missing", "rules": "missing", "leak": "untested", "block": "untested"})
        self.assertEqual([self.checks[name]["remedy"] for name in ("pf", "pflog")], self.REMEDIES)
        self.set_pf("Enabled", LOGGED, anchor="block drop in all\nblock drop out quick proto udp all\n")
        self.add_pflog()
        said = self.on_system("doctor", status=3).stdout
        self.assertRegex(said, "rules +missing +1 of 2 .*: block drop out quick proto udp all\n.*pfctl -f")
        self.assertNotIn("nflog", said)
        self.assertEqual(self.received(), [])

    def test_doctor_proves_a_leak_and_a_block(self):
        self.set_pf("Enabled", LOGGED)
        self.add_pflog()
        self.block("udp dport 7000")
        self.assertEqual(self.doctor(*PROBES, status=0), {})
        self.assertEqual([(got.address, got.port) for got in self.received()], [(OTHER4, 7000)])


class MacOS(Both, TrafficTest):
    REMEDIES = ["sudo pfctl -E", "sudo ifconfig pflog0 create"]

    def setUp(self):
        super().setUp()
        self.become("macos")

    def lookup(self, server):
        query = wire.dns_query("secret.drop.example")
        return python(f"socket(AF_INET, SOCK_DGRAM).sendto({query!r}, ('{server}', 53))")

    def test_scutil_adds_the_resolvers_that_resolv_conf_lacks(self):
        self.write("system.txt", "housekeeping\nresolver system\nsecret.drop.example\n")
        self.host.set_file("/etc/hosts", "")
        lookup = "run", "--allow", "system.txt", "--", "sh", "-c", self.lookup(OTHER4)
        self.assertIn("did not list its resolvers", self.on_system(*lookup, status=1).stderr)
        self.tool("scutil", f"#!/bin/sh\n[ $1 = --dns ] && printf %s {shlex.quote(SCUTIL)}\n")
        self.on_system(*lookup)
        self.assertEqual(
            [line.split()[:2] for line, in self.rows("SELECT line FROM judged_paths WHERE run_id = 2")][1:-1],
            [["resolver", RESOLVER4], ["search", "corp.example"], ["resolver", "fe80::1"], ["resolver", OTHER4]])

    def test_the_dns_cache_is_emptied_while_the_capture_is_open(self):
        self.write("system.txt", f"housekeeping\nresolver {RESOLVER4}\n")
        self.write("mDNSResponder", f"""#!/bin/sh
            trap {shlex.quote(self.lookup(RESOLVER4) + "; touch emptied")} HUP
            touch up; while :; do sleep 0.02; done""").chmod(0o755)
        self.boot(f"""./mDNSResponder & {await_file("up")}
            "$sensor" run -- sleep 0.3 && "$sensor" doctor; [ -e emptied ] ||
            "$sensor" run --allow system.txt -- sh -c '{await_file("emptied")}'""", status=1)
        self.assertEqual(self.rows("SELECT run_id, name FROM leaks WHERE proto = 'udp'"), [(2, "secret.drop.example")])
        self.assertEqual(self.rows("SELECT coverage LIKE '%DNS cache: emptied%' FROM runs"), [(0,), (1,)])

    def test_a_lookup_is_the_asking_programs(self):
        self.on_system("run", "--", "sh", "-c", self.lookup(RESOLVER4), status=1)
        self.assertEqual(self.rows("SELECT program FROM leaks WHERE proto = 'udp'"), [("curl",)])

    def test_the_scope_leaves_an_older_process_out(self):
        for port, status in (7002, 0), (7000, 1):
            self.boot(f'sleep 0.1; "$sensor" run --scope command -- sh -c {shlex.quote(udp(OTHER4, port))}', status)
        self.assertEqual(self.rows("SELECT program FROM leaks ORDER BY id"), [("launchd",), ("curl",)])

    def test_frames_that_the_kernel_keeps_from_pktap_are_a_gap(self):
        self.write("withheld", "before the run")
        self.on_system("run", "--", "true")
        self.on_system("run", "--", "sh", "-c", "printf 123 >>withheld", status=3)
        self.assertEqual(self.rows("SELECT run_id, kind, count FROM gaps"), [(2, "capture-bypassed", 3)])

    def test_such_frames_count_for_their_own_window(self):
        self.boot("""
            "$sensor" watch 2>said & until grep -qx ready said; do sleep 0.02; done
            "$sensor" attempt during -- sh -c 'printf 1 >withheld'
            "$sensor" attempt after -- true
            kill $!; wait $!; true""")
        self.assertEqual(self.rows("SELECT label, outcome FROM attempts ORDER BY id"),
                         [("during", "inconclusive"), ("after", "quiet")])

    def test_another_libpcap_is_refused_with_a_way_on(self):
        self.variables.append("STANDIN_PLAIN_LIBPCAP=1")
        self.assertIn("the system's own", self.on_system("run", "--", "true", status=2).stderr)

    def test_doctor_is_not_proven_by_probes_that_went_the_other_way(self):
        self.set_pf("Enabled", LOGGED)
        self.add_pflog()
        self.block("udp dport 7001")
        self.assertEqual(self.doctor(*PROBES, status=3), {"leak": "untested", "block": "untested"})
        self.assertIn("it left", self.checks["block"]["detail"])
        self.assertEqual(self.doctor("--leak", f"{HOST4}:7001", status=3), {"leak": "untested", "block": "untested"})

    def test_doctor_fails_when_a_block_that_should_be_logged_is_not_seen(self):
        self.variables.append(f"TMPDIR={self.dir}")
        self.set_pf("Enabled", LOGGED)
        self.add_pflog()
        self.block("udp dport 7000", log=False)
        self.assertEqual(self.doctor(*PROBES, status=1), {"block": "failed"})

    def test_the_launchd_job_watches(self):
        text = (ROOT / "packaging/egress-sensor.plist.in").read_text().replace("@bindir@/egress-sensor", self.standin)
        text = text.replace("/var/db", str(self.dir)).replace("/etc/egress-sensor", str(self.dir))
        self.tool("ifconfig", '#!/bin/sh\n[ "$*" = "pflog0 create" ] && ip link add pflog0 type bridge\n')
        self.block()
        self.boot(f"""
            PATH={self.dir}/usr/sbin:$PATH
            {shlex.join(plistlib.loads(text.encode())["ProgramArguments"])} >found 2>said &
            until grep -q ready said found; do sleep 0.02; done
            "$sensor" reload --db egress-sensor/egress.db || exit
            {udp(OTHER4)}; kill $!; wait $!""")
        self.assertEqual(self.rows("SELECT run_id, remote_addr FROM blocked", db=self.dir / "egress-sensor/egress.db"),
                         [(2, OTHER4)])


class FreeBSD(Both, TrafficTest):
    REMEDIES = ["sudo service pf onestart", "sudo service pflog onestart"]

    def setUp(self):
        super().setUp()
        self.become("freebsd")

    def announce(self, kind, what):
        message = struct.pack("HBBH16sH", 24, 5, kind, 9, b"tun0", what)
        return python(f"socket(AF_UNIX, SOCK_DGRAM).sendto({message!r}, '\\0route')")

    def test_an_interface_that_came_and_went_unseen_is_a_gap(self):
        departure, route, arrival = self.announce(0x11, 1), self.announce(1, 0), self.announce(0x11, 0)
        self.on_system("run", "--", "sh", "-c", f"{departure}; {route}")
        self.on_system("run", "--", "sh", "-c", arrival, status=3)
        self.assertEqual(self.rows("SELECT kind FROM gaps"), [("interface-changes",)])

    def test_a_packet_forwarded_back_out_of_its_interface_is_a_leak(self):
        """FreeBSD shows it as inbound. Here the far end sends what that looks like."""
        own = json.loads(self.host.sh("ip -j link show eth0").stdout)[0]["address"]
        frames = [wire.ethernet(wire.udp("192.0.2.7", 5, OTHER4, port, b"secret"), source, to) for port, source, to in (
            (1, wire.GATEWAY_MAC, own), (1, own, wire.GATEWAY_MAC), (2, own, wire.BROADCAST_MAC), (3, own, own))]
        self.far.start("sh", "-c", f"{await_file('begun')}; " + python(
            f"s = socket(AF_PACKET, SOCK_RAW); s.bind(('eth0', 0))\nfor frame in {frames}: s.send(frame)")
            + "; touch sent")
        self.on_system("run", "--", "sh", "-c", f"touch begun; {await_file('sent')}", status=1)
        self.assertEqual(self.leaks("remote_addr, remote_port, packets_out, payload_out"), [(OTHER4, 1, 1, 6)])

    def test_a_daemon_in_a_session_of_its_own_is_waited_for(self):
        late = shlex.quote(f"{await_file('gone')}; sleep 0.3; {udp(OTHER4)}")
        self.on_system("run", "--wait", "30", "--", "sh", "-c", python(
            f"import subprocess; subprocess.Popen({f'sh -c {late}'!r}, shell=True, start_new_session=True)")
            + "; touch gone", status=1)


class Linux(System, TrafficTest):
    def test_doctor_tries_the_hosts_own_firewall_when_asked(self):
        self.need("nft")
        self.need_root("doctor uses the host's own network only as root")
        self.block("udp dport 7000", log=False)
        checks = json.loads(self.host.sensor("doctor", "--json", *PROBES, status=None).stdout)["checks"]
        self.assertEqual([checks[name]["status"] for name in ("capture", "leak", "block")], ["ok"] * 3, checks)
        self.assertNotIn("pf", checks)

    def test_doctor_refuses_what_is_no_other_hosts_address_and_port(self):
        for text in "drop.example:53", OTHER4, f"{OTHER4}:0", f"{OTHER4}:65536", f"{OTHER6}:53", "127.0.0.1:53", ":":
            self.assertIn("--leak: ", self.host.run(SENSOR, "doctor", "--leak", text, status=2).stderr)
        self.assertEqual(self.received(), [])
