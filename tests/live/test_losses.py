"""Frames that a live capture cannot see leave a gap, and ordinary bulk traffic leaves none."""
import signal

from tests.live.lab import ALLOWED4, ALLOWED6, OTHER4, bracketed, wait_for
from tests.live.traffic import TrafficTest, python


def raw_frames(count, bypass, interface="eth0"):
    return python(f"s = socket(AF_PACKET, SOCK_RAW); s.bind(('{interface}', 0))\n"
                  f"s.setsockopt(263, 20, {int(bypass)})  # SOL_PACKET, PACKET_QDISC_BYPASS\n"
                  f"for _ in range({count}): s.send(b'\\xff' * 6 + b'\\2' * 6 + b'\\x88\\xb5' + b'secret' * 10)")


def bulk(address, megabytes):
    return f"head -c {megabytes}M /dev/zero | socat -b 1000000 -u - TCP:{bracketed(address)}:7000"


class Losses(TrafficTest):
    def test_ring_overflow(self):
        watch = self.host.watch()
        watch.process.send_signal(signal.SIGSTOP)
        self.host.sh(bulk(ALLOWED4, 200))
        watch.process.send_signal(signal.SIGCONT)
        watch.stop(3)
        self.assertGreater(self.latest("dropped"), 0)
        self.assertNotIn("capture-bypassed", self.gaps())

    def test_raw_frames_are_seen_or_counted(self):
        self.observe(raw_frames(3, bypass=False), status=1)
        self.assertEqual((self.leaks("packets_out"), self.gaps()), ([(3,)], {}))
        # With IPv6 off, no frame of the link's own can fall at the very start and stand in for one of these.
        self.host.sh("echo 1 > /proc/sys/net/ipv6/conf/eth0/disable_ipv6")
        for ending in "true", "ip link del eth0":
            self.observe(f"{raw_frames(3, bypass=True)}; {ending}", status=3)
            self.assertEqual(self.gaps(), {"capture-bypassed": 3})

    def test_a_guest_cannot_go_around_the_capture(self):
        guest = self.add_guest()
        watch = self.host.watch("--guest", "veth-guest")
        guest.sh(raw_frames(3, bypass=True))
        watch.stop(1)
        self.assertEqual((self.leaks("packets_out"), self.gaps()), ([(3,)], {}))

    def test_offload_is_no_gap(self):
        self.need("ethtool")
        segmented = python(f"s = socket(AF_INET, SOCK_DGRAM); s.setsockopt(SOL_UDP, 103, 100)  # UDP_SEGMENT\n"
                           f"s.sendto(bytes(5000), ('{ALLOWED4}', 7000))")
        for change in "ip link set eth0 gso_max_size 185000 || true", "ethtool -K eth0 tso off gso off tx off":
            self.host.sh(change)
            self.observe(f"{bulk(ALLOWED4, 5)}; {bulk(ALLOWED6, 5)}; {segmented}", status=0)
            self.assertEqual(self.rows("select payload_out from flows where remote_port = 7000 and run_id = ? "
                                       "order by 1", self.latest("id")), [(5000,), (5 << 20,), (5 << 20,)])

    def test_packets_that_wait_in_a_queue_are_waited_for(self):
        if self.host.sh("tc qdisc add dev eth0 root tbf rate 400kbit burst 2k limit 100k", status=None).returncode:
            self.skipTest("this kernel has no tbf")
        self.observe(python(f"for _ in range(20): socket(AF_INET, SOCK_DGRAM).sendto(bytes(1000), ('{OTHER4}', 7000))"),
                     status=1)
        self.assertEqual(self.value("select sum(payload_out) from leaks"), 20000)

    def test_data_left_in_a_closed_connection_is_a_gap(self):
        self.far.start("sh", "-c", "exec " + python(
            "import time; s = create_server(('', 7100)); s.setsockopt(SOL_SOCKET, SO_RCVBUF, 4096)\n"
            "open('listening', 'w'); time.sleep(600)"))
        wait_for((self.dir / "listening").exists, "the server")
        self.observe(python(f"s = create_connection(('{ALLOWED4}', 7100)); s.setblocking(False); s.send(bytes(99999))"),
                     status=3)
        self.assertEqual(self.gaps(), {"unsent-data": 1})
        self.observe("true", status=0)
