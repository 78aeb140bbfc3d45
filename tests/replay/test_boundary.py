"""Which frames of a file crossed: --local, the file's directions, MAC addresses, inference and pflog."""
import shutil
import subprocess

from tests.replay import test_read
from tests.support import wire
from tests.support.wire import HOST, HOST6, OUTSIDE, OUTSIDE6, SERVER, SERVER6

LOCAL = test_read.LOCAL
NEIGHBOUR, NEIGHBOUR_MAC = "192.0.2.20", "02:00:00:00:00:20"
TICK = wire.ethernet(wire.udp(HOST, 123, SERVER, 123))
LEAK6 = wire.udp(HOST6, 1, OUTSIDE6, 2, b"data")
CHATTER = wire.ethernet(wire.udp(NEIGHBOUR, 5353, "224.0.0.251", 5353, b"hi"), NEIGHBOUR_MAC, "01:00:5e:00:00:fb")
OVERHEARD = wire.ethernet(wire.udp(NEIGHBOUR, 1, OUTSIDE, 2, b"not ours"), NEIGHBOUR_MAC)


def pcap_of(*frames, link=wire.ETHERNET, start=wire.START):
    return wire.pcap([(start + number, frame) for number, frame in enumerate(frames)], link)


class ByMacAddress(test_read.ReadTest):
    def test_a_leak_before_the_first_frame_of_the_local_address(self):
        self.read(pcap_of(wire.ethernet(LEAK6), TICK), *LOCAL, status=1)
        self.assertEqual((self.leaks(), self.gaps()), ([(OUTSIDE6, 2, 4)], []))

    def test_arp_or_an_arriving_frame_can_show_the_address(self):
        arriving = wire.ethernet(wire.udp(SERVER, 123, HOST, 123), wire.GATEWAY_MAC, wire.HOST_MAC)
        for frame in wire.ethernet(wire.arp(), dst=wire.BROADCAST_MAC, ethertype=wire.ARP), arriving:
            self.read(pcap_of(wire.ethernet(LEAK6), frame), *LOCAL, status=1)
            self.assertEqual((self.leaks(), self.gaps()), ([(OUTSIDE6, 2, 4)], []))

    def test_other_hosts_raise_no_alarm(self):
        asking = wire.ethernet(wire.arp(NEIGHBOUR, HOST, NEIGHBOUR_MAC), NEIGHBOUR_MAC, wire.BROADCAST_MAC, wire.ARP)
        self.read(pcap_of(CHATTER, OVERHEARD, asking, TICK), *LOCAL)
        (frames, out, coverage), = self.rows("SELECT frames, frames_out, coverage FROM runs")
        self.assertEqual((frames, out), (4, 1))
        self.assertIn("1 frame of other hosts", coverage)

    def test_a_rotated_file_with_only_a_neighbour_in_it(self):
        later = self.write("later", pcap_of(CHATTER, start=wire.START + wire.SECOND))
        self.read(pcap_of(TICK, CHATTER), later, *LOCAL)

    def test_an_interface_where_the_host_is_not_known_is_a_gap(self):
        second = self.write("eth1", pcap_of(wire.ethernet(LEAK6, "02:00:00:00:01:10", "02:00:00:00:01:01")))
        self.read(pcap_of(TICK), second, *LOCAL, status=3)

    def test_without_addresses_to_go_by_it_is_a_gap(self):
        self.read(pcap_of(TICK[14:], LEAK6, link=wire.RAW), *LOCAL, status=3)
        self.read(pcap_of(TICK, b"\1\2\3"), *LOCAL, status=3)
        self.read(pcap_of(*(wire.ethernet(data, "00" * 6, "00" * 6) for data in (TICK[14:], LEAK6))), *LOCAL, status=3)


class Forgeries(test_read.ReadTest):
    def test_loopback_addresses_on_a_real_interface_crossed(self):
        forged = wire.udp("127.0.0.1", 1, "127.0.0.1", 2, b"data")
        for content in (pcap_of(TICK, wire.ethernet(forged)),
                        pcap_of(wire.cooked(TICK[14:], True), wire.cooked(forged, True), link=wire.SLL2)):
            self.read(content, *LOCAL, status=1)
            self.assertEqual(self.leaks(), [("127.0.0.1", 2, 4)])

    def test_real_loopback_traffic_did_not(self):
        capture = test_read.harmless()
        capture.connect("127.0.0.1", 80).send(b"local").close()
        for link in wire.ETHERNET, wire.NULL, wire.SLL2, wire.PKTAP:
            self.read(capture.pcap(link), *LOCAL)
            self.assertIn(("loopback",), self.latest("reason", "flows"))

    def test_a_frame_that_leaves_dressed_as_inbound_is_a_gap(self):
        capture = wire.Capture().exchange(SERVER, 123, b"tick", b"tock").send(wire.udp(OUTSIDE, 1, HOST, 2, b"data"))
        for link in wire.ETHERNET, wire.SLL2:
            self.read(capture.pcap(link), *LOCAL, status=3)
            self.assertEqual(self.gaps(), ["direction-conflict"])

    def test_the_same_however_many_they_are(self):
        capture = wire.Capture().exchange(SERVER, 123, b"tick", b"tock")
        for _ in range(10):
            capture.send(wire.udp(OUTSIDE, 1, HOST, 2, b"data"))
        from_the_host = [(packet.time, wire.cooked(packet.data, not packet.outbound)) for packet in capture.packets]
        for content in capture.pcap(wire.SLL2), wire.pcap(from_the_host, wire.SLL2):
            self.read(content, *LOCAL, status=3)
            self.assertEqual(self.latest("kind, count", "gaps"), [("direction-conflict", 10)])

    def test_the_same_before_the_host_s_mac_address_is_known(self):
        dressed = wire.ethernet(wire.udp(OUTSIDE, 1, HOST, 2, b"data"))
        tock = wire.ethernet(wire.udp(SERVER, 123, HOST, 123), wire.GATEWAY_MAC, wire.HOST_MAC)
        answer = wire.ethernet(wire.arp(wire.GATEWAY, HOST, wire.GATEWAY_MAC, wire.HOST_MAC), wire.GATEWAY_MAC,
                               wire.HOST_MAC, wire.ARP)
        for frames in (dressed, TICK, tock), (tock, TICK, dressed), (TICK, answer, dressed):
            self.read(pcap_of(*frames), *LOCAL, status=3)
            self.assertEqual(self.latest("kind, count", "gaps"), [("direction-conflict", 1)])

    def test_the_same_behind_more_strangers_than_can_be_remembered(self):
        dressed = wire.ethernet(wire.udp(OUTSIDE, 1, HOST, 2, b"data"))
        tock = wire.ethernet(wire.udp(SERVER, 123, HOST, 123), wire.GATEWAY_MAC, wire.HOST_MAC)
        strangers = [tock[:6] + b"\6\0" + number.to_bytes(4, "big") + tock[12:] for number in range(262_144)]
        self.read(pcap_of(*strangers, dressed, TICK), *LOCAL, status=3)
        self.assertEqual(self.latest("kind, count", "gaps"), [("no-direction", 1)])

    def test_a_frame_from_the_host_to_itself_never_crosses(self):
        capture = test_read.harmless().send(wire.udp(HOST, 1, HOST, 2, b"data"))
        for link in wire.ETHERNET, wire.SLL2, wire.NULL:
            self.read(capture.pcap(link), *LOCAL)
            self.assertIn(("loopback",), self.latest("reason", "flows"))

    def test_one_pair_of_addresses_on_every_frame_is_no_forgery(self):
        self.read(pcap_of(TICK, wire.ethernet(wire.udp(SERVER, 123, HOST, 123))), *LOCAL)

    def test_a_guest_seen_from_the_host_has_its_directions_reversed(self):
        guest = wire.Capture().receive(TICK[14:])
        self.read(guest.pcap(wire.SLL2), *LOCAL)
        self.read(guest.receive(LEAK6).pcap(wire.SLL2), *LOCAL, status=3)


class Inference(test_read.ReadTest):
    def conversations(self, *pairs):
        capture = wire.Capture()
        for local, remote in pairs:
            capture.exchange(remote, 2, b"data", b"reply", local)
        return capture

    def test_one_host_fits(self):
        temporary = "2001:db8::77"
        for link, pairs in [
                (wire.RAW, [(HOST, SERVER), (HOST, OUTSIDE)]),
                (wire.RAW, [(HOST, SERVER), (HOST, OUTSIDE), (HOST6, SERVER6), (HOST6, OUTSIDE6)]),
                (wire.ETHERNET, [(HOST6, OUTSIDE6), (HOST, SERVER), (HOST, OUTSIDE)]),
                (wire.ETHERNET, [(HOST, OUTSIDE), (HOST6, SERVER6), (HOST6, OUTSIDE6)]),
                (wire.ETHERNET, [(HOST, SERVER), (HOST, OUTSIDE), (HOST6, OUTSIDE6), (temporary, OUTSIDE6)])]:
            with self.subTest(link=link, pairs=pairs):
                said = self.read(self.conversations(*pairs).pcap(link), status=1).stderr
                self.assertCountEqual(self.latest("local_addr, remote_addr", "flows"), pairs)
                self.assertEqual(self.gaps(), [])
                self.assertTrue(all(local in said and remote not in said for local, remote in pairs), said)

    def test_broadcasts_and_loopback_are_no_conversations(self):
        capture = self.conversations(("127.0.0.1", "127.0.0.53"), (HOST, SERVER), (HOST, OUTSIDE))
        self.read(wire.pcap([(wire.START, CHATTER), *capture.records()]), status=1)
        self.assertEqual((self.leaks(), self.gaps()), ([(OUTSIDE, 2, 4)], []))

    def test_a_forged_source_does_not_make_its_address_local(self):
        capture = wire.Capture().send(wire.udp(OUTSIDE6, 1, SERVER6, 2)).send(LEAK6)
        capture.exchange(SERVER, 123, b"tick").exchange(wire.RESOLVER, 53, b"")
        self.read(capture.pcap(), status=1)
        self.assertIn((OUTSIDE6, 2, 4), self.leaks())

    def test_a_host_that_sent_nothing_may_be_the_far_end(self):
        capture = wire.Capture().exchange(OUTSIDE, 2, b"data").exchange(OUTSIDE, 2, b"data", local=NEIGHBOUR)
        self.assertIn(f"taking {OUTSIDE}", self.read(capture.pcap(), status=3).stderr)
        self.assertEqual(self.latest("kind, count", "gaps"), [("no-direction", 2)])

    def test_none_or_several_fit(self):
        for link, pairs in [
                (wire.ETHERNET, [(HOST, OUTSIDE)]),
                (wire.ETHERNET, [(HOST, OUTSIDE), (HOST6, OUTSIDE6)]),
                (wire.ETHERNET, [(HOST, SERVER), (HOST, wire.RESOLVER), (NEIGHBOUR, OUTSIDE)]),
                (wire.RAW, [(HOST, SERVER), (HOST, OUTSIDE), (HOST6, OUTSIDE6)])]:
            with self.subTest(link=link, pairs=pairs):
                said = self.read(self.conversations(*pairs).pcap(link), status=2).stderr
                self.assertRegex(said, f"--local.*likeliest: {HOST}")
        self.assertEqual(self.value("SELECT count(*) FROM runs"), 0)

    def test_directions_on_some_frames_show_the_host_for_the_rest(self):
        head = wire.section_block() + wire.interface_block()
        self.read(head + wire.packet_block(1, TICK, 0, True) + wire.packet_block(2, wire.ethernet(LEAK6)), status=1)
        self.assertEqual((self.leaks(), self.gaps()), ([(OUTSIDE6, 2, 4)], []))


STOPPED = wire.pflog(wire.tcp(HOST, 1, OUTSIDE, 443), blocked=True)
PASSED = wire.pflog(TICK[14:])


class Pflog(test_read.ReadTest):
    def test_alone_it_is_a_gap(self):
        knock = wire.pflog(wire.tcp(OUTSIDE, 1, HOST, 22), outbound=False, blocked=True)
        self.read(pcap_of(STOPPED, PASSED, knock, link=wire.PFLOG), status=3)
        self.assertCountEqual(self.latest("verdict, packets_out", "flows"), [("blocked", 0), ("allowed", 1)])
        self.assertEqual(self.gaps(), ["pflog-alone"])

    def test_beside_a_capture_it_supplies_only_the_blocks(self):
        log = self.write("pflog0", pcap_of(STOPPED, PASSED, link=wire.PFLOG))
        for words in LOCAL, ():
            self.read(pcap_of(TICK, start=wire.START + 5), log, *words)
            self.assertCountEqual(self.latest("verdict, packets_out", "flows"), [("blocked", 0), ("allowed", 1)])

    def test_an_empty_capture_counts_only_if_pf_passed_nothing(self):
        empty = self.write("en0", pcap_of())
        self.read(pcap_of(STOPPED, link=wire.PFLOG), empty)
        self.read(pcap_of(STOPPED, PASSED, link=wire.PFLOG), empty, status=3)

    def test_a_capture_of_loopback_does_not_count(self):
        loopback = self.write("lo0", pcap_of(wire.null(wire.udp("::1", 1, "::1", 2)), link=wire.NULL))
        self.read(pcap_of(wire.pflog(LEAK6), link=wire.PFLOG), loopback, status=1)
        self.assertEqual(self.gaps(), ["pflog-alone"])


class KeepAll(test_read.ReadTest):
    def keep(self):
        capture = test_read.one_leak().send(LEAK6).exchange("127.0.0.1", 53, b"local")
        log = self.write("pflog0", pcap_of(STOPPED, PASSED, link=wire.PFLOG))
        content = wire.pcap([(wire.START, OVERHEARD), *capture.records()])
        self.read(content, log, *LOCAL, "--keep-all", "all.pcapng", status=1)

    def test_the_file_reads_back_the_same(self):
        columns = "proto, local_addr, remote_addr, remote_port, packets_out, packets_in, verdict, reason"
        self.keep()
        first = self.latest(columns, "flows")
        for words in LOCAL, ():
            self.sensor("read", "all.pcapng", *words, status=1)
            self.assertEqual((self.latest(columns, "flows"), self.gaps()), (first, []))

    def test_tshark_reads_it(self):
        if shutil.which("tshark") is None:
            self.skipTest("tshark is not installed")
        self.keep()
        done = subprocess.run(["tshark", "-n", "-r", self.dir / "all.pcapng", "-T", "fields", "-e", "frame.comment"],
                              capture_output=True, text=True, check=True)
        self.assertEqual([line for line in done.stderr.splitlines() if "Running as user" not in line], [])
        self.assertEqual(len(done.stdout.splitlines()), self.value("SELECT frames FROM runs"))
        self.assertIn("egress-sensor: passage=firewall", done.stdout)
