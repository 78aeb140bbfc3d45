"""Each bound, reached on purpose: a leak hidden in a flood is found, or the run is inconclusive."""
import struct

from tests.support import wire
from tests.support.scenes import API, DROP, SceneTest
from tests.support.wire import ACK, HOST, OUTSIDE, RESOLVER, SERVER, http_request, tls_hello


def flood(capture, packet, offset, count):
    """Sends copies of a packet that differ in the four bytes at `offset`."""
    capture.packets += [wire.Packet(capture.time, True, packet[:offset] + struct.pack("!I", 0x0A000000 + number)
                                    + packet[offset + 4:], None) for number in range(count)]


def many_addresses(first, count):
    """A reply for API whose records point at the question's name, so that thousands fit."""
    record = b"\xc0\x0c" + wire.dns_record("", "10.0.0.0")[1:-4]
    return wire.dns_reply(API, [record + struct.pack("!I", 0x0A000000 + first + number) for number in range(count)])


class Floods(SceneTest):
    def judge(self, capture, table):
        return self.read_file(wire.pcap([(packet.time, packet.data) for packet in capture.packets], wire.RAW), table)

    def leaks(self):
        return self.rows("SELECT remote_addr, reason FROM leaks ORDER BY first_frame")

    def test_a_scan_pushes_out_no_connection_and_loses_no_flow(self):
        capture, hello = self.tied(), tls_hello(DROP)
        talk = capture.connect(SERVER, 443).send(hello[:40])
        capture.exchange(OUTSIDE, 9, b"secret")
        flood(capture, wire.tcp(HOST, 5000, "10.0.0.0", 9), 16, 200_000)
        talk.send(hello[40:])
        self.judge(capture, f"resolver {RESOLVER}\n{API}\n10.0.0.0/8")
        self.assertEqual(self.leaks(), [(SERVER, "name-mismatch"), (OUTSIDE, "no-path")])
        self.assertEqual(self.value("SELECT count(*) FROM flows"), 200_003)
        self.assertIn(("flow-table",), self.rows("SELECT kind FROM limits_reached"))

    def test_an_evicted_connection_is_a_gap(self):
        capture, request = self.tied(), http_request(DROP)
        talk = capture.connect(SERVER, 80).send(request[:16])
        flood(capture, wire.tcp(HOST, 5000, "10.0.0.0", 9, wire.SYN, payload=b"GET /" + b"a" * 30_000), 16, 1300)
        talk.send(request[16:])
        self.assertEqual(self.judge(capture, f"resolver {RESOLVER}\n{API}\n10.0.0.0/8"), "inconclusive")
        self.assertEqual(self.gaps(), ["evicted", "name-lost"])

    def test_too_much_behind_a_hole(self):
        for count, size in ((9000, 1), (80, 60_000)):
            talk, hello = self.tied().connect(SERVER, 443), tls_hello(DROP)
            start = talk.seq[True]
            talk.seq[True] += len(hello)
            talk.send(bytes(count * size), size).segment(True, ACK, hello, start)
            self.assertEqual(self.judge(talk.capture, f"resolver {RESOLVER}\n{API}"), "inconclusive")
            self.assertEqual(self.gaps(), ["name-lost"])

    def test_too_many_names_or_too_long_a_line(self):
        many = b"".join(http_request(f"{number}.pkg.example") for number in range(5000))
        for data in (many + http_request(DROP), http_request(DROP, "/" + "a" * 200_000)):
            capture = self.tied()
            capture.connect(SERVER, 80).send(data)
            self.expect(len(data), capture, "allowed name", gaps=["name-lost"])

    def test_endless_lookups_from_one_port(self):
        capture = wire.Capture()
        for name in [*(f"{number}.pkg.example" for number in range(5000)), DROP]:
            capture.exchange(RESOLVER, 53, wire.dns_query(name), local_port=5000)
        self.expect("unanswered", capture, "leak dns-name", name=DROP)

    def test_the_fragment_table(self):
        capture = wire.Capture()
        pieces = wire.fragments(wire.udp(HOST, 5000, RESOLVER, 53, wire.dns_query(DROP)), 24)
        capture.send(pieces[0])
        flood(capture, wire.fragments(wire.udp(HOST, 5000, "10.0.0.0", 9, bytes(40_000)), 32_000)[0], 16, 300)
        capture.send(pieces[1])
        self.judge(capture, f"resolver {RESOLVER}\n10.0.0.0/8")
        self.assertEqual(self.leaks(), [(RESOLVER, "malformed")])
        self.assertIn("fragment-limit", self.gaps())

    def test_the_table_of_answers(self):
        capture = wire.Capture()
        for first in range(0, 252_000, 4000):
            capture.exchange(RESOLVER, 53, wire.dns_query(API), many_addresses(first, 4000))
        capture.connect("10.0.0.1", 443).send(tls_hello(API))
        capture.connect(OUTSIDE, 443).send(tls_hello(API))
        self.judge(capture, f"resolver {RESOLVER}\n{API}")
        self.assertEqual((self.leaks(), self.gaps()), ([(OUTSIDE, "name-unconfirmed")], ["tie-limit"]))

    def test_the_table_of_ties(self):
        """Each address is tied once for each row that its name reaches, so few answers fill the table."""
        table = f"resolver {RESOLVER}\n" + "".join(f"{API}:{port}\n" for port in range(1, 1001))
        capture = self.tied()
        capture.exchange(RESOLVER, 53, wire.dns_query(API), many_addresses(0, 2100))
        capture.lookup(API, "198.51.100.21")
        capture.connect(SERVER, 443).send(tls_hello(API))
        self.assertEqual((self.judge(capture, table), self.gaps()), ("inconclusive", ["tie-limit"]))
        self.assertIn("table of ties", self.value("SELECT detail FROM gaps"))
        self.sensor("classify", "--run", 1, status=3)

        capture.connect("198.51.100.21", 443).send(tls_hello(API))
        capture.connect(SERVER, 443).send(tls_hello(DROP))
        self.assertEqual((self.judge(capture, table), self.gaps()), ("leaks", ["tie-limit"]))
        self.assertEqual(self.leaks(), [("198.51.100.21", "name-unconfirmed"), (SERVER, "name-mismatch")])
