"""Canaries in every encoding, alignment and split."""
import base64
import hashlib
import urllib.parse

from tests.support import quic, wire
from tests.support.scenes import API, SceneTest, each_family

# Its base64 forms hold both '+' and '/'.
VALUE = b"tok_9fK2>>>???xQ7~Lm4Zp8Rv1Tb6"
SIZE = len(VALUE)
ENCODERS = [
    ("plain", bytes), ("plain", bytes.upper), ("hex", base64.b16encode), ("hex", lambda data: data.hex().encode()),
    ("base32", base64.b32encode), ("base32", lambda data: base64.b32encode(data).lower().rstrip(b"=")),
    ("base64", base64.b64encode), ("base64", lambda data: base64.urlsafe_b64encode(data).rstrip(b"=")),
    ("percent", lambda data: b"".join(b"%%%02x" % byte for byte in data)),
]


class Canaries(SceneTest):
    def search(self, capture, **how):
        """Reads the capture, and gives each flow's hits."""
        canaries = self.write("scene.canary", b"other=another-canary-value\ntoken=" + VALUE + b"\n")
        self.result = self.read(capture, options=["--canary", canaries], **how)
        hits = {flow: [] for (flow,) in self.rows("SELECT id FROM flows ORDER BY first_frame")}
        for flow, *hit in self.rows("SELECT flow_id, canary, encoding, bytes_seen FROM canary_hits"):
            hits[flow].append(tuple(hit))
        return list(hits.values())

    def datagrams(self, payloads):
        capture = wire.Capture()
        for payload in payloads:
            capture.exchange(self.net.listed, 123, payload)
        return capture

    @each_family
    def test_twelve_bytes_at_any_place_and_alignment(self):
        for encoding, encode in ENCODERS:
            for size, hits in ((12, [("token", encoding, 12)]), (11, [])):
                parts = [b"\xee" * noise + b"ab"[:noise] + encode(b"#" * shift + VALUE[at:at + size] + b"#" * (at % 2))
                         for at in range(SIZE - size + 1) for shift in range(5) for noise in range(3)]
                with self.subTest(encoding, size=size):
                    self.assertEqual(self.search(self.datagrams(parts)), [hits] * len(parts))

    @each_family
    def test_any_split_of_a_stream(self):
        capture, wanted = wire.Capture(), []
        for encoding, encode in ENCODERS:
            data = encode(b"a=" + VALUE)
            for cut in range(1, len(data), 2):
                capture.connect(self.net.listed, 8000).send(data[:cut]).send(data[cut:])
                if cut % 4 == 1:
                    capture.packets[-2:] = capture.packets[:-3:-1]
            capture.connect(self.net.listed, 8000).send(data, 1)
            wanted += [[("token", encoding, SIZE)]] * (len(data) // 2 + 1)
        self.assertEqual(self.search(capture), wanted)

    @each_family
    def test_across_labels(self):
        capture, wanted = wire.Capture(), []
        for encoding, encode in ENCODERS[:-1]:
            text = encode(VALUE).decode()
            for size in (1, 7, 63):
                labels = [text[at:at + size] for at in range(0, len(text), size)]
                query = wire.dns_query(".".join(labels) + ".pkg.example")
                capture.exchange(self.net.resolver, 53, query)
                capture.connect(self.net.resolver, 53).send(wire.vector(2, query), 9)
                wanted += [[("token", encoding, SIZE)]] * 2
        self.assertEqual(self.search(capture), wanted)

    def test_across_labels_outside_a_question(self):
        for encoding, encode in ENCODERS[2:-1]:
            text = encode(VALUE).decode()
            name = ".".join(text[at:at + 7] for at in range(0, len(text), 7))
            messages = [wire.dns_query(API, additional=[wire.dns_record(API, name)]), wire.dns_reply(name, [])]
            self.assertEqual(self.search(self.datagrams(messages)), [[("token", encoding, SIZE)]] * 2)

    def test_anywhere_in_a_quic_hello(self):
        hello = wire.client_hello(API, [(21, bytes(400) + VALUE)])
        self.assertEqual(self.search(self.datagrams([quic.initial(quic.crypto(hello))])), [[("token", "plain", SIZE)]])

    def test_as_common_tools_write_them(self):
        rows = [("percent", urllib.parse.quote(VALUE).encode()), ("base64", base64.encodebytes(bytes(40) + VALUE)),
                ("base64", urllib.parse.quote(base64.b64encode(VALUE), safe="").encode()),
                ("base64", base64.b64encode(bytes(3060) + VALUE + bytes(3000)))]
        self.assertEqual(self.search(self.datagrams(data for _, data in rows)),
                         [[("token", encoding, SIZE)] for encoding, _ in rows])

    def test_a_plain_part_that_was_stored_gives_way_to_the_escaped_whole(self):
        capture = wire.Capture()
        connection = capture.connect(self.net.outside, 9000).send(bytes(50_000) + VALUE[:20]).close()
        connection.send(VALUE[:20] + b"%%%02x" % VALUE[20] + VALUE[21:])
        self.assertEqual(self.search(capture), [[("token", "percent", SIZE)]])

    def test_but_the_plain_hit_of_another_value_with_that_label_stays(self):
        capture, short = wire.Capture(), b"second-5c8e1f0a"
        connection = capture.connect(self.net.outside, 9000).send(bytes(50_000) + short).close()
        connection.send(b" " + VALUE[:20] + b"%%%02x" % VALUE[20] + VALUE[21:])
        self.read(capture, options=["--canary", self.write("two.canary", b"token=%s\ntoken=%s\n" % (short, VALUE))])
        self.assertEqual(self.rows("SELECT encoding, bytes_seen FROM canary_hits ORDER BY 1"),
                         [("percent", SIZE), ("plain", len(short))])

    @each_family
    def test_in_anything_that_crosses(self):
        net, capture = self.net, wire.Capture()
        capture.send(wire.echo(net.host, net.outside, VALUE)).send(wire.ip(net.host, net.outside, 253, VALUE))
        capture.send(wire.arp() + VALUE, wire.ARP).send(VALUE, 0x88B5)
        capture.send(wire.tcp(net.host, 1, net.outside, 2, wire.SYN, payload=VALUE))
        capture.send(wire.tcp(net.host, 3, net.outside, 4) + VALUE)
        for piece in wire.fragments(wire.udp(net.host, 5, net.outside, 6, VALUE), 8)[::-1]:
            capture.send(piece)
        capture.exchange(net.outside, 443, quic.initial(quic.crypto(wire.client_hello(VALUE.decode() + ".test"))))
        talk = capture.connect(net.listed, 8000).send(bytes(SIZE))
        talk.segment(True, wire.ACK, VALUE, talk.seq[True] - SIZE)
        self.assertEqual(self.search(capture, link=wire.ETHERNET), [[("token", "plain", SIZE)]] * 9)

    @each_family
    def test_not_in_what_arrives_or_stays(self):
        capture = wire.Capture().exchange(self.net.listed, 123, b"ask", VALUE).exchange(self.net.loopback, 9, VALUE)
        capture.connect(self.net.listed, 8000).send(VALUE[:11]).receive(VALUE).send(b" " + VALUE[11:22])
        self.assertEqual(self.search(capture), [[]] * 3)

    def test_distinct_bytes_add_up_over_the_flow(self):
        talk = wire.Capture().connect(self.net.listed, 8000)
        talk.send(VALUE[:14] + b" " + VALUE[:14] + b" " + VALUE[8:20] + b" " + VALUE[-11:])
        self.assertEqual(self.search(talk.capture), [[("token", "plain", 20)]])
        self.assertEqual(self.value("SELECT bytes_total FROM canary_hits"), SIZE)

    def test_a_hit_leads_the_summary_and_changes_no_verdict(self):
        capture = self.tied()
        capture.connect(self.net.server, 80).send(wire.http_request(API, method="POST", body=VALUE))
        self.search(capture)
        self.assertEqual((self.result, self.verdicts()[-1]), ("clean", "allowed name"))
        self.assertIn(("token", hashlib.sha256(VALUE).hexdigest()), self.rows("SELECT label, sha256 FROM canaries"))
        self.assertNotIn(b"another-canary-value", self.db.read_bytes())
        done = self.sensor("read", "scene.pcap", "--local", self.net.host, "--canary", "scene.canary", "--fail-on",
                           "canary", status=1)
        self.assertRegex("".join(done.stdout.splitlines()[:2]), "(?i)canary")

    def test_bytes_that_were_not_captured_are_a_gap(self):
        capture = wire.Capture()
        capture.connect(self.net.listed, 8000).send(bytes(300) + VALUE).receive(b"ok")
        self.assertEqual((self.search(capture, snap=200), self.gaps()), ([[]], ["canary-unseen"]))
        del capture.packets[-2]
        self.assertEqual((self.search(capture), self.gaps()), ([[]], ["canary-unseen"]))

    def test_so_are_those_behind_a_packet(self):
        capture = wire.Capture().send(wire.udp(self.net.host, 5000, self.net.listed, 123, b"tick") + bytes(80) + VALUE)
        self.assertEqual((self.search(capture, snap=96, link=wire.ETHERNET), self.gaps()), ([[]], ["canary-unseen"]))
