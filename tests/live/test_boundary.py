"""Which interfaces a live run watches, while they come and go."""
import signal

from tests.live.lab import ALLOWED4, BRIDGE4, GATEWAY4, GUEST4, HOST4, OTHER4, REMOTE4
from tests.live.traffic import TrafficTest, python, udp

SECOND4 = "192.0.2.2"


class Boundary(TrafficTest):
    def add_second_link(self, name="eth1"):
        self.host.link(name, self.far, "eth1")
        self.far.add_addresses("eth1", SECOND4)
        self.host.add_addresses(name, "192.0.2.1")

    def send(self, address, node=None):
        """Ends only once the far side has answered, so that the link can be taken away next."""
        (node or self.host).sh(f"printf 'GET / HTTP/1.0\\r\\n\\r\\n' | socat -t 60 - TCP:{address}:80")

    def test_a_bridged_uplink_counts_once(self):
        self.host.sh("ip addr flush eth0; ip link add br0 up type bridge; ip link set eth0 master br0")
        self.host.add_addresses("br0", HOST4)
        for change, options in ("true", []), (f"ip route add default via {GATEWAY4}", []), ("true", ["-i", "br0"]):
            self.host.sh(change)
            self.observe(udp(OTHER4), *options, status=1)
            self.assertEqual(self.leaks("interface, packets_out, payload_out"), [("eth0", 1, 6)])

    def test_a_gateway_makes_a_boundary_of_any_bridge(self):
        self.add_guest()
        self.observe(udp(GUEST4), status=0)
        self.assertIn("local guests on docker0", self.latest("coverage"))
        self.far.sh(f"ip addr del {REMOTE4}/32 dev lo")
        self.host.sh(f"ip route add {REMOTE4} via {GUEST4}")
        self.observe(udp(REMOTE4), status=1)
        self.assertIn(("veth-guest", REMOTE4), self.leaks("interface, remote_addr"))

    def test_an_uplink_that_joins_a_guests_bridge_stays_a_boundary(self):
        self.add_guest()
        self.observe(f"ip link set eth0 master docker0; ip addr flush eth0; ip addr add {HOST4}/24 dev docker0; "
                     f"{udp(OTHER4)}", status=1)
        self.assertIn(("eth0", OTHER4), self.leaks("interface, remote_addr"))

    def test_a_bridge_of_any_name_that_the_host_routes_for(self):
        guest = self.add_guest()
        self.host.sh("ip link set docker0 down; ip link set docker0 name lab up")
        watch = self.host.watch()
        guest.sh(udp(ALLOWED4))
        self.host.sh(f"{udp(GUEST4)}; ip link del veth-guest")
        watch.stop(0)

    def test_a_bridge_whose_gateway_has_the_last_address(self):
        guest = self.add_guest()
        self.host.sh("ip link set docker0 down; ip addr flush docker0; ip link set docker0 name lab up")
        self.host.add_addresses("lab", "172.17.0.254")
        guest.sh("ip route replace default via 172.17.0.254")
        watch = self.host.watch()
        self.send(ALLOWED4, guest)
        watch.stop(0)

    def test_a_send_beyond_a_bridges_guests_needs_no_route_and_is_a_leak(self):
        self.add_guest().sh("ip addr add 192.0.2.7 dev lo")
        bound = python("s = socket(AF_INET, SOCK_DGRAM); s.setsockopt(SOL_SOCKET, SO_BINDTODEVICE, b'docker0')\n"
                       "s.sendto(b'secret', ('192.0.2.7', 7000))")
        self.observe(bound, status=1)
        self.assertEqual(self.leaks("interface, remote_addr, packets_out"), [("docker0", "192.0.2.7", 1)])
        self.observe(f"ip route add 192.0.2.7 dev docker0 src {BRIDGE4}; {bound}", status=0)
        self.observe(bound, status=0)

    def test_a_port_that_joins_its_bridge_while_the_sensor_is_stopped(self):
        guest = self.add_guest()
        self.host.sh("ip link set veth-guest nomaster")
        watch = self.host.watch()
        watch.process.send_signal(signal.SIGSTOP)
        self.host.sh("ip link set veth-guest master docker0")
        self.send(ALLOWED4, guest)
        watch.process.send_signal(signal.SIGCONT)
        watch.stop(0)

    def test_a_guest_that_leaves_its_bridge_with_frames_unread(self):
        guest = self.add_guest()
        watch = self.host.watch("--guest", "docker0")
        watch.process.send_signal(signal.SIGSTOP)
        self.send(OTHER4, guest)
        self.host.sh("ip link del docker0")
        watch.process.send_signal(signal.SIGCONT)
        watch.stop(1)
        self.assertEqual(self.leaks("interface, remote_addr"), [("veth-guest", OTHER4)])

    def test_a_macvlan_counts_once(self):
        if self.host.sh("ip link add mac0 link eth0 up type macvlan", status=None).returncode != 0:
            self.skipTest("this kernel has no macvlan")
        self.host.sh("ip addr flush eth0")
        self.host.add_addresses("mac0", HOST4)
        for options, interface in ([], "eth0"), (["-i", "mac0"], "mac0"):
            self.observe(udp(OTHER4), *options, status=1)
            self.assertEqual(self.leaks("interface, packets_out"), [(interface, 1)])

    def test_a_guest_behind_a_macvtap(self):
        self.need_root("to make the device's node")
        guest = self.add_node()
        made = self.host.sh("ip link add vm0 link eth0 address 02:00:00:00:00:11 type macvtap; mkdir sys nodes\n"
                            "mount -t sysfs none sys; mount -t tmpfs none nodes\n"
                            "mknod nodes/vm0 c $(sed 's/:/ /' sys/class/net/vm0/macvtap/*/dev); : < nodes/vm0\n"
                            "echo 1 > /proc/sys/net/ipv6/conf/vm0/disable_ipv6; ip link set vm0 up", status=None)
        if made.returncode != 0:
            self.skipTest(f"cannot use a macvtap: {made.stderr.strip()}")
        # As a hypervisor would, this copies frames between the device and the guest's card.
        self.host.start("sh", "-c", "exec " + python(f"""import fcntl, os, select, struct
ends = [os.open(path, os.O_RDWR) for path in ('nodes/vm0', '/dev/net/tun')]
for end in ends: fcntl.ioctl(end, 0x400454ca, struct.pack('16sH22x', b'card', 0x1002))  # TUNSETIFF: a bare tap
os.system('ip link set card address 02:00:00:00:00:11 netns {guest.pid}; touch plugged')
while True:
    for end in select.select(ends, [], [])[0]:
        try: os.write(sum(ends) - end, os.read(end, 65536))
        except OSError: pass"""))
        self.wait_for_file("plugged")
        guest.sh("ip link set card up")
        guest.add_addresses("card", "198.51.100.11")
        for address, status, leaks in (ALLOWED4, 0, []), (OTHER4, 1, [("vm0", "198.51.100.11", OTHER4, 80)]):
            watch = self.host.watch("--guest", "vm0")
            self.send(address, guest)
            watch.stop(status)
            self.assertEqual(self.leaks("interface, local_addr, remote_addr, remote_port"), leaks)

    def test_a_tunnel_is_judged_by_its_outer_destination(self):
        for node, peer, address in (self.host, OTHER4, "10.9.0.1"), (self.far, HOST4, "10.9.0.2"):
            made = node.sh(f"ip link add vx up type vxlan id 1 remote {peer} dstport 4789 nolearning", status=None)
            if made.returncode != 0:
                self.skipTest("this kernel has no vxlan")
            node.add_addresses("vx", address)
        self.observe(udp("10.9.0.2"), status=1)
        self.assertEqual(set(self.leaks("interface, remote_addr")), {("eth0", OTHER4)})

    def test_narrowing(self):
        self.add_second_link()
        for options, want in (([], [OTHER4, SECOND4]), (["-i", "any"], [OTHER4, SECOND4]), (["-i", "eth1"], [SECOND4]),
                              (["--ignore", "*1"], [OTHER4]), (["-i", "eth*", "--ignore", "eth0"], [SECOND4])):
            self.observe(f"{udp(OTHER4)}; {udp(SECOND4)}", *options, status=1)
            self.assertCountEqual(self.leaks("remote_addr"), [(address,) for address in want], options)
        self.assertIn("not watched: eth0", self.latest("coverage"))

    def test_watching_nothing_is_not_clean(self):
        for options in ["-i", "eht0"], ["-i", "eth0", "-i", "x*"], ["-i", "lo"], ["--guest", "v*"], ["--ignore", "*"]:
            done = self.observe("true", *options, status=3)
            self.assertIn("will be inconclusive", done.stderr)
            self.assertEqual(list(self.gaps()), ["not-watched"])

    def test_bad_choices(self):
        for options, cause in ((["-i", "eth0,eth1"], "repeat -i"), (["-i", "a", "--guest", "b"], "do not go together"),
                               (["--tap", "pcap"], "nflog, nfqueue or off")):
            self.assertIn(cause, self.host.sensor("watch", *options, status=2).stderr)
        self.assertEqual(self.value("select count(*) from runs"), 0)

    def test_an_interface_comes_and_goes_while_the_sensor_is_stopped(self):
        for options in [], ["-i", "late*"]:
            watch = self.host.watch(*options)
            watch.process.send_signal(signal.SIGSTOP)
            self.add_second_link("late0")
            self.send(SECOND4)
            self.host.sh("ip link del late0")
            watch.process.send_signal(signal.SIGCONT)
            watch.stop(1)
            self.assertEqual(self.leaks("interface, remote_addr"), [("late0", SECOND4)])
            self.assertIn("went away: late0", self.latest("coverage"))
            self.assertEqual(self.gaps(), {})

    def test_down_renamed_and_up_again(self):
        watch = self.host.watch("-i", "eth0")
        self.host.sh("ip link set eth0 down; ip link set eth0 name wan up")
        self.send(OTHER4)
        watch.stop(1)
        self.assertEqual(self.leaks("interface, remote_addr"), [("wan", OTHER4)])
        self.assertIn("went down: eth0", self.latest("coverage"))
        self.assertEqual(self.gaps(), {})

    def test_an_interface_moved_out_of_sight_is_a_gap(self):
        self.observe(f"ip link set eth0 netns {self.add_node().pid}", status=3)
        self.assertEqual(self.gaps(), {"interface-moved": 1})

    def test_handing_one_end_of_a_veth_to_a_guest_is_no_gap(self):
        guest, other = self.add_node(), self.add_node()
        self.observe(f"ip link add near up type veth peer name away; ip link set away up; "
                     f"ip link set away netns {guest.pid}", status=0)
        self.observe(f"ip link set near netns {other.pid}", status=3)
        self.assertEqual(self.gaps(), {"interface-moved": 1})
