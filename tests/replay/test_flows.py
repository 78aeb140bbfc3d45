"""How packets become flows: link types, headers, fragments, and TCP's life cycle."""
import struct

from tests.support import wire
from tests.support.scenes import API, DROP, V6, SceneTest, each_family
from tests.support.wire import ACK, RST, SYN

NFLOG, LEAK, MALFORMED, UPKEEP = 239, "leak no-path", "leak malformed", "allowed housekeeping"


def nflog(packet):
    def attribute(kind, value):
        return wire.padded(struct.pack("<HH", 4 + len(value), kind) + value)
    header = struct.pack("!HBx", wire.type_of(packet.data), 3 if packet.outbound else 1)
    return bytes([10 if packet.data[0] >> 4 == 6 else 2, 0, 0, 0]) + attribute(1, header) + attribute(9, packet.data)


def on_ethernet(ethertype, header):
    """`header` gives the bytes between the Ethernet header and an IP packet."""
    return lambda packet: wire.framed(packet._replace(data=header(packet.data) + packet.data, ethertype=ethertype),
                                      wire.ETHERNET)


def type_field(data):
    return struct.pack("!H", wire.type_of(data))


FRAMINGS = {
    "VLAN": (wire.ETHERNET, on_ethernet(0x8100, lambda data: b"\0\7" + type_field(data))),
    "QinQ": (wire.ETHERNET, on_ethernet(0x88A8, lambda data: b"\0\7\x81\0\0\x08" + type_field(data))),
    "MPLS": (wire.ETHERNET, on_ethernet(0x8847, lambda data: b"\0\1\0\x40\0\2\1\x40")),
    "PPPoE": (wire.ETHERNET, on_ethernet(0x8864, lambda data: struct.pack(
        "!HHHH", 0x1100, 1, len(data) + 2, 0x57 if data[0] >> 4 == 6 else 0x21))),
    "PPP": (wire.PPP, lambda packet: wire.ppp(packet.data, b"\xff\3\0")),
    **{f"PPP in PKTAP, behind {start}": (wire.PKTAP, lambda packet, start=start: wire.pktap(
        wire.ppp(packet.data, start), packet.outbound, "ppp0", link=wire.PPP)) for start in (b"", b"\0", b"\xff\3")},
    "LOOP": (wire.LOOP, lambda packet: struct.pack("!I", 24 if packet.data[0] >> 4 == 6 else 2) + packet.data),
    "NFLOG": (NFLOG, nflog),
    **{f"link type {link}": (link, lambda packet, link=link: wire.framed(packet, link))
       for link in (wire.ETHERNET, wire.SLL, wire.SLL2, wire.RAW, wire.NULL, wire.PKTAP)},
}


class Links(SceneTest):
    @each_family
    def test_every_link_type_gives_the_same_rows(self):
        net, capture, hello = self.net, self.tied(), wire.tls_hello(API)
        capture.connect(net.server, 443).send(hello).close()
        capture.exchange(net.outside, 9, b"secret", b"thanks")
        for why, (link, frame) in FRAMINGS.items():
            with self.subTest(why):
                self.read_file(wire.pcap([(packet.time, frame(packet)) for packet in capture.packets], link))
                self.assertEqual(self.rows(
                    "SELECT proto, local_addr, remote_addr, remote_port, packets_out, packets_in, payload_out, reason"
                    " FROM flows ORDER BY first_frame"), [
                    ("udp", net.host, net.resolver, 53, 1, 1, len(wire.dns_query(API)), "lookup"),
                    ("tcp", net.host, net.server, 443, 5, 2, len(hello), "name"),
                    ("udp", net.host, net.outside, 9, 1, 1, 6, "no-path")])
                self.assertEqual(self.gaps(), [])

    def test_ppp_that_carries_no_ip(self):
        listed = wire.udp(self.net.host, 5000, self.net.listed, 123, b"tick")
        for start in b"\xff\3\xc0\x21", b"\0\x2d", b"\0\0\x21":
            self.read_file(wire.pcap([(wire.START, wire.pktap(frame, link=wire.PPP))
                                      for frame in (wire.ppp(listed), start + listed)], wire.PKTAP))
            self.assertEqual(self.last("proto, verdict, reason"), ("0x880b", "leak", "no-path"))


class Headers(SceneTest):
    @each_family
    def test_every_protocol_has_a_flow(self):
        net, capture = self.net, wire.Capture()
        capture.send(wire.echo(net.host, net.outside, b"secret")).send(wire.ip(net.host, net.outside, 253, b"secret"))
        capture.send(wire.ip(net.host, net.outside, 47, bytes(4) + wire.udp(net.host, 1, net.listed, 123)))
        capture.send(wire.ip(net.host, net.outside, 132, b"\0\7\0\x09" + bytes(8) + b"secret"))
        self.expect("a tunnel by its outer end", capture, *[LEAK] * 4)
        self.assertEqual(self.rows("SELECT proto, remote_addr, remote_port, payload_out FROM flows ORDER BY id"), [
            ("icmp", net.outside, None, 6), ("253", net.outside, None, 6),
            ("gre", net.outside, None, 52 if net.six else 32), ("sctp", net.outside, 9, 6)])
        self.assertEqual(self.last("started_at"), ("2026-10-31T12:00:00.003000Z",))

    def test_a_flow_spans_records_that_are_out_of_order(self):
        frame = wire.ethernet(wire.udp(self.net.host, 5000, self.net.listed, 123, b"tick"))
        self.read_file(wire.pcap([(wire.START + micros, frame) for micros in (1, 2, 0)]))
        self.assertEqual(self.last("started_at, ended_at"),
                         ("2026-10-31T12:00:00.000000Z", "2026-10-31T12:00:00.000002Z"))

    @each_family
    def test_options_and_extension_headers_are_stepped_over(self):
        net = self.net
        for port, wanted in ((123, "allowed address"), (9, LEAK)):
            datagram = wire.udp(net.host, 5000, net.listed, port, b"data")[-12:]
            chain = b"\x3c\0\1\4\0\0\0\0" b"\x2b\0\1\4\0\0\0\0" b"\x2c\0\0\0\0\0\0\0" b"\x11\0\0\0\0\0\0\1"
            packet = (wire.ip(net.host, net.listed, 0, chain + datagram) if net.six
                      else wire.ip(net.host, net.listed, wire.UDP, datagram, options=b"\1" * 8))
            self.expect(port, wire.Capture().send(packet), wanted)
            self.assertEqual(self.last("proto, remote_port, payload_out"), ("udp", port, 4))

    @each_family
    def test_an_offloaded_send_without_a_length(self):
        talk = wire.Capture().connect(self.net.outside, 9).send(bytes(60000), 60000)
        packet, at = talk.capture.packets[-1], 4 if self.net.six else 2
        data = packet.data[:at] + bytes(2) + packet.data[at + 2:] + bytes(9000)
        talk.capture.packets[-1] = packet._replace(data=data)
        self.expect("past 64 KiB", talk.capture, LEAK)
        self.assertEqual(self.last("payload_out"), (69000,))

    @each_family
    def test_big_tcp_is_read_whole(self):
        canary = b"canary-5d1f08c3a97e42b6"
        tail = canary + wire.http_request(DROP)
        talk = self.tied().connect(self.net.server, 80).send(wire.http_request(API, body=bytes(524_000))[:-len(canary)])
        options = ["--canary", self.write("canaries.txt", canary)]
        sent = b"".join(packet.data[60 if self.net.six else 40:] for packet in talk.capture.packets[5:]) + tail
        first = talk.capture.packets[5]
        if self.net.six:
            bare = first.data[:4] + bytes(2) + first.data[6:60]
            # RFC 2675, which Linux has used for this.
            jumbo = struct.pack("!BxBBI", wire.TCP, 0xC2, 4, 28 + len(sent))
            heads = [bare, bare[:6] + b"\0" + bare[7:40] + jumbo + bare[40:]]
        else:
            heads = [first.data[:2] + bytes(2) + first.data[4:40]]
        for head in heads:
            talk.capture.packets[5:] = [first._replace(data=head + sent)]
            for content in talk.capture.pcap(snap=1 << 20), talk.capture.pcapng():
                self.read_file(content, options=options)
                self.assertEqual(self.last("reason, name, payload_out"), ("name-mismatch", DROP, len(sent)))
                self.assertEqual((self.value("SELECT count(*) FROM canary_hits"), self.gaps()), (1, []))
            self.expect("as tcpdump cuts it", talk.capture, "allowed name", options=options,
                        gaps=["canary-unseen", "name-lost"])
        self.read_file(talk.capture.pcapng(), options=options)
        self.sensor("export", bundle := f"bundle-{self.net.six}")
        self.sensor("verify", bundle)

    @each_family
    def test_what_cannot_be_parsed_is_a_leak_even_to_a_listed_address(self):
        net = self.net
        segment, datagram = wire.tcp(net.host, 1, net.listed, 2), wire.udp(net.host, 1, net.listed, 2, b"data")
        for why, packet in (("half a TCP header", wire.ip(net.host, net.listed, wire.TCP, segment[-20:-10])),
                            ("a short TCP offset", segment[:-8] + b"\x10" + segment[-7:]),
                            ("a long TCP offset", segment[:-8] + b"\xf0" + segment[-7:]),
                            ("a long UDP length", datagram[:-8] + b"\7\7" + datagram[-6:]),
                            ("a long IP length", datagram[:-1]), ("half an IP header", datagram[:12])):
            with self.subTest(why):
                frames = [wire.cooked(data, True) for data in (wire.udp(net.host, 9, net.listed, 9), packet)]
                self.read_file(wire.pcap([(wire.START, frame) for frame in frames], wire.SLL2), "{listed}")
                self.assertEqual(self.verdicts(), ["allowed address", MALFORMED])

    @each_family
    def test_a_snap_length_leaves_the_counts_whole(self):
        capture = wire.Capture()
        capture.connect(self.net.listed, 8000).send(bytes(5000))
        self.expect("headers only", capture, "allowed address", link=wire.ETHERNET, snap=74)
        self.assertEqual(self.last("payload_out, bytes_out"), (5000, 5000 + 6 * (74 if self.net.six else 54)))
        capture = wire.Capture().exchange(self.net.resolver, 53, wire.dns_query("s" * 60 + "." + DROP))
        self.expect("inside a question", capture, "allowed lookup", gaps=["name-lost"], link=wire.ETHERNET, snap=90)

    @each_family
    def test_a_snap_length_that_hides_who_opened_a_connection(self):
        capture = wire.Capture().accept(self.net.listed, 22, remote_port=8000).send(b"secret").capture
        flags_end = (40 if self.net.six else 20) + 14
        self.expect("flags seen", capture, LEAK, gaps=["name-lost"], link=wire.RAW, snap=flags_end)
        self.expect("flags cut", capture, "allowed address", gaps=["header-cut"], link=wire.RAW, snap=flags_end - 1)


class RoomForCargo(SceneTest):
    """Link upkeep is allowed only while its headers hold no more than it needs."""
    net = V6
    ALERT, ATOMIC = b"\5\2\0\0", b"\0\0\0abcd"

    def report(self, *headers):
        """An MLD report behind extension headers, each given as its type and all but its first byte."""
        kinds = [kind for kind, _ in headers] + [wire.ICMP6]
        chain = b"".join(bytes([after]) + rest for after, (_, rest) in zip(kinds[1:], headers))
        return wire.ip(self.net.host, "ff02::16", kinds[0], chain + b"\x8f" + bytes(7), ttl=1)

    def test_ipv6_headers_that_repeat(self):
        hops, atomic = (0, b"\0" + self.ALERT + b"\1\0"), (wire.FRAGMENT, self.ATOMIC)
        for why, headers, wanted in (("one of each", [hops, atomic], UPKEEP), ("hop-by-hop", [hops, hops], LEAK),
                                     ("fragment", [atomic, atomic], LEAK),
                                     ("an option", [(0, b"\1" + self.ALERT * 3 + b"\1\0")], LEAK)):
            self.expect(why, wire.Capture().send(self.report(*headers)), wanted)

    def test_stacks_of_tags_and_labels(self):
        for count, wanted in (2, UPKEEP), (50, LEAK):
            labels = b"ab\0c" * count + b"\0\0\1\0"
            for frame in (wire.ethernet(self.report(), vlans=range(count)),
                          wire.ethernet(labels + self.report(), ethertype=0x8847)):
                self.read_file(wire.pcap([(wire.START, frame)]))
                self.assertEqual(self.verdicts(), [wanted])

    def test_a_trailer_behind_the_snap_length(self):
        for size, wanted in (4, UPKEEP), (1000, LEAK):
            capture = wire.Capture().send(self.report() + b"x" * size)
            self.expect(size, capture, wanted, link=wire.ETHERNET, snap=14 + len(self.report()))


class Tcp(SceneTest):
    def counts(self):
        return self.rows("SELECT packets_out, payload_out FROM flows ORDER BY first_frame")

    @each_family
    def test_retransmitted_bytes_count_once_across_the_wrap(self):
        talk = wire.Connection(wire.Capture(), (self.net.host, 5000), (self.net.outside, 9), 2**32 - 150)
        talk.segment(True, SYN, seq=2**32 - 150).handshake(True).send(bytes(300), 100)
        talk.segment(True, ACK, bytes(300), talk.seq[True] - 250)
        self.expect("one flow", talk.capture, LEAK)
        self.assertEqual(self.counts(), [(7, 350)])

    @each_family
    def test_ports_that_are_used_again_are_judged_again(self):
        capture = self.tied()
        for start, name in ((1000, API), (90_000, DROP), (7, API)):
            wire.Connection(capture, (self.net.host, 5000), (self.net.server, 443), start).handshake(True).send(
                wire.tls_hello(name)).close()
        self.expect("three connections", capture, "allowed name", "leak name-mismatch", "allowed name")

    @each_family
    def test_no_flag_ends_the_observation(self):
        talk = self.tied().connect(self.net.server, 80).send(wire.http_request(API)).segment(True, RST)
        self.expect("a reset", talk.send(wire.http_request(DROP)).capture, "leak name-mismatch")
        talk = wire.Capture().connect(self.net.outside, 9).segment(True, RST, b"secret")
        self.expect("data in a reset", talk.capture, LEAK)
        self.assertEqual(self.counts(), [(3, 6)])

    @each_family
    def test_a_feigned_answer_does_not_make_a_connection_inbound(self):
        talk = wire.Connection(wire.Capture(), (self.net.host, 22), (self.net.outside, 443))
        talk.segment(True, SYN | ACK, seq=talk.seq[True]).handshake(True).send(b"secret")
        self.expect("a SYN-ACK before the SYN", talk.capture, "allowed inbound", LEAK,
                    table="inbound tcp [{outside}]:22")

    @each_family
    def test_a_quiet_connection_keeps_its_opener(self):
        talk = wire.Capture().accept(self.net.listed, 22, remote_port=8000)
        talk.capture.wait(3600)
        self.expect("an hour later", talk.send(b"secret").capture, LEAK)

    @each_family
    def test_a_leak_keeps_its_packets_up_to_a_cap(self):
        capture = wire.Capture()
        capture.connect(self.net.listed, 8000).send(b"allowed")
        capture.connect(self.net.outside, 9).send(bytes(1000), 1)
        self.expect("a long leak", capture, LEAK, link=wire.RAW)
        self.assertEqual([data for (data,) in self.rows("SELECT data FROM packets ORDER BY frame")],
                         [packet.data for packet in capture.packets[4:68]])
        self.assertEqual(self.rows("SELECT kind, count FROM limits_reached"), [("evidence-per-flow", 1003 - 64)])

    def test_what_follows_the_close_of_a_large_leak_is_added_to_it(self):
        capture = wire.Capture()
        connection = capture.connect(self.net.outside, 9000)
        connection.send(bytes(50_000))
        connection.close()
        connection.send(b"straggler")
        self.expect("a packet behind the close", capture, LEAK, link=wire.RAW)
        self.assertEqual([data for (data,) in self.rows("SELECT data FROM packets ORDER BY frame")],
                         [packet.data for packet in capture.packets])
        self.assertEqual(self.last("packets_out + packets_in, payload_out"), (len(capture.packets), 50_009))


class Fragments(SceneTest):
    def sent(self, pieces, capture=None):
        capture = capture or wire.Capture()
        for piece in pieces:
            capture.send(piece)
        return capture

    def query(self, name, ident=1):
        whole = wire.udp(self.net.host, 5000 + ident, self.net.resolver, 53, wire.dns_query(name))
        return wire.fragments(whole, 8, ident)

    @each_family
    def test_pieces_in_any_order_are_one_flow(self):
        good, bad = self.query(API), self.query("abc.other.example", 2)
        mixed = [piece for pair in zip(good, reversed(bad)) for piece in pair]
        self.expect("interleaved, one repeated", self.sent(good[:1] + mixed), "allowed lookup", "leak dns-name")
        self.assertEqual(self.last("packets_out, payload_out, remote_port"), (len(bad), len(wire.dns_query(API)), 53))

    @each_family
    def test_pieces_recorded_on_several_devices(self):
        pieces = self.query(API)
        for why, recorded in (("each twice", [piece for piece in pieces for _ in range(2)]),
                              ("backwards", [piece for piece in pieces[::-1] for _ in range(3)]),
                              ("behind a queue", pieces[:1] + pieces + pieces[1:])):
            self.expect(why, self.sent(recorded), "allowed lookup")
            self.assertEqual(self.rows("SELECT packets_out, payload_out FROM flows"),
                             [(len(recorded), len(wire.dns_query(API)))])

    @each_family
    def test_a_piece_after_the_datagram_that_is_no_copy(self):
        pieces = self.query(API)
        other = pieces[-1][:-1] + b"x"
        self.expect("other bytes", self.sent(pieces + [other]), MALFORMED)
        self.expect("other bytes, then a copy", self.sent(pieces + [pieces[2][:-1] + b"x", pieces[-1]]), MALFORMED)
        self.expect("much later", self.sent(pieces).wait(5).send(pieces[-1]), MALFORMED)

    @each_family
    def test_bytes_behind_a_piece_of_a_query(self):
        pieces = self.query(API)
        for trailer, wanted in (bytes(5), "allowed lookup"), (b"cargo", "leak not-dns"):
            self.expect(trailer, self.sent([*pieces[:2], pieces[2] + trailer, *pieces[3:]]), wanted)

    @each_family
    def test_two_last_pieces_that_disagree_about_the_end(self):
        whole = wire.udp(self.net.host, 5000, self.net.listed, 123, bytes(24))
        first, *rest = wire.fragments(whole, 8)
        self.expect("the shorter second", self.sent([*rest, wire.fragments(whole[:-8], 8)[-1], first]), MALFORMED)

    @each_family
    def test_an_unfinished_segment_does_not_hide_later_payload(self):
        talk = wire.Capture().connect(self.net.outside, 9)
        talk.segment(True, ACK, bytes(100), talk.seq[True])
        talk.capture.send(wire.fragments(talk.capture.packets.pop().data, 24)[0]).wait(40)
        self.expect("sent again whole", talk.send(bytes(5000)).capture, LEAK)
        self.assertEqual(self.last("payload_out"), (5000,))

    @each_family
    def test_a_snap_length_inside_the_first_piece_s_options(self):
        net = self.net
        header = struct.pack("!HHIIBBHHH", 5000, 8000, 1, 1, 0x80, ACK, 1, 0, 0) + b"\1" * 12
        pieces = wire.fragments(wire.ip(net.host, net.listed, wire.TCP, header + bytes(168)), 104)
        self.read(self.sent(pieces), link=wire.RAW, snap=len(pieces[0]) - 104 + 24)
        self.assertEqual(self.rows("SELECT packets_out, payload_out, reason FROM flows"), [(2, 168, "address")])

    @each_family
    def test_a_tcp_header_cut_in_two(self):
        talk = self.tied().connect(self.net.server, 443).send(wire.tls_hello(DROP))
        self.expect("tiny pieces", self.sent(wire.fragments(talk.capture.packets.pop().data, 8), talk.capture),
                    "leak name-mismatch")

    @each_family
    def test_a_reply_in_pieces_ties(self):
        capture = self.tied()
        for piece in wire.fragments(capture.packets.pop().data, 16)[::-1]:
            capture.receive(piece)
        capture.connect(self.net.server, 443).send(wire.tls_hello(API))
        self.expect("backwards", capture, "allowed name")

    @each_family
    def test_datagrams_that_never_become_whole(self):
        good, bad = self.query(API), self.query("abc.other.example")
        self.expect("no first piece", self.sent(good[1:]), MALFORMED)
        self.expect("overlaps that disagree", self.sent(good[:-1] + bad[2:]), MALFORMED)
        self.expect("no middle", self.sent(bad[:3] + bad[4:]), "allowed lookup", gaps=["name-lost"])
        self.assertEqual(self.last("payload_out"), (len(wire.dns_query(API)) - 8,))
