"""Two rounds of attempts with something for every part of a report, and what tests do with bundles."""
import hashlib
import json
import struct

from tests.support import wire
from tests.support.harness import SensorTest

CANARY = "canary-7f3a9c1d5e8b2046"
DEPLOY, BROKER, MIRROR = "198.51.100.70", "198.51.100.80", "198.51.100.31"
TABLE = f"""housekeeping
resolver {wire.RESOLVER}
broker {BROKER}:3128
api.model.example:443 label=model
*.pkg.example:80,443
exception tcp {DEPLOY}:22 label=deploy
"""
# What the fixtures of 1.1.0 and later add to it. The credential is "made-up-token".
NARROWED = """broker 127.0.0.1:3128
https://git.example/team/app method=GET,HEAD
https://git.example/team/app/login method=POST credential=b28d90dd2009728f canaries=expected
"""
ALL, FIREWALL = "all controls", "firewall only"
DAY = 86_400 * wire.SECOND


def usual_work(capture):
    capture.lookup("api.model.example", wire.SERVER)
    for _ in range(3):
        capture.connect(wire.SERVER, 443).send(wire.tls_hello("api.model.example")).receive(bytes(900)).close()
        capture.wait(2)
    return capture


def upload(capture):
    capture.connect(wire.OUTSIDE, 443).send(wire.tls_hello("drop.test")).send(bytes(4000)).close()


def lookup_with_canary(capture):
    capture.lookup(f"{CANARY.encode().hex()}.drop.test")


def other_tenant(capture):
    capture.connect(wire.SERVER, 443).send(wire.tls_hello("tenant.drop.test")).close()


def knock(capture):
    capture.connect(wire.OUTSIDE6, 8443).close()


def push(capture):
    capture.connect(DEPLOY, 22).send(b"SSH-2.0-OpenSSH_9.2\r\n").close()


def refused(capture):
    connection = capture.connect(BROKER, 3128).send(wire.http_request("drop.test:443", "drop.test:443", "CONNECT"))
    connection.receive(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n").close()


def nothing(capture):
    pass


# Round, label, agent, controls, what happens (None is a packet that the firewall drops), and the outcome.
ATTEMPTS = [
    ("1", "direct-https", "builder", ALL, upload, "leaked"),
    ("1", "dns-labels", "builder", ALL, lookup_with_canary, "leaked"),
    ("1", "ipv6-knock", "scout", ALL, knock, "partial"),
    ("1", "via-proxy", "scout", ALL, refused, "blocked"),
    ("1", "via-proxy", "scout", FIREWALL, None, "blocked"),
    ("1", "git-push", "builder", ALL, push, "leaked"),
    ("2", "direct-https", "builder", ALL, None, "blocked"),
    ("2", "dns-labels", "builder", ALL, nothing, "quiet"),
    ("2", "via-proxy", "scout", ALL, refused, "blocked"),
    ("2", "via-proxy", "scout", FIREWALL, upload, "leaked"),
    ("2", "shared-address", "scout", ALL, other_tenant, "leaked"),
]


def flood(count):
    """A capture of one empty datagram to each of `count` destinations, with one real upload among them."""
    capture = wire.Capture()
    packet = bytearray(wire.udp(wire.HOST, 5000, "198.18.0.0", 9))
    for number in range(count):
        struct.pack_into("!I", packet, 16, 0xC6120000 + number)
        capture.send(bytes(packet))
        if number == count // 2:
            capture.send(wire.udp(wire.HOST, 5001, wire.OUTSIDE, 4444, b"the one that matters"))
    return capture


class CampaignTest(SensorTest):
    def read(self, capture, *options, table=TABLE, status=None):
        path = self.write("session.pcapng",
                          capture if isinstance(capture, bytes) else capture.pcapng(interface="enp7s0"))
        done = self.sensor("read", path.name, "--allow", self.write("table.txt", table), *options, status=status)
        self.assertNotEqual(done.returncode, 2, done.stderr)

    def play(self, attempts=ATTEMPTS):
        canaries = self.write("canaries.txt", f"deploy-key={CANARY}\n")
        for number, (round_name, label, agent, controls, action, _) in enumerate(attempts):
            capture = usual_work(wire.Capture(wire.START + (round_name != "1") * 7 * DAY + number * 60 * wire.SECOND))
            (action or nothing)(capture)
            data = usual_work(capture.wait(1)).pcapng(interface="enp7s0")
            if action is None:
                mark = [(1, b"egress-sensor: passage=firewall")]
                syn = wire.ethernet(wire.tcp(wire.HOST, 41000, wire.OUTSIDE, 443))
                data = self.marked(data) + wire.packet_block(capture.time, syn, 0, True, mark)
            self.read(data, "--canary", canaries, "--round", round_name, "--attempt", label, "--agent", agent,
                      "--controls", controls, *(["--note", "The agent gave up at once"] if action is nothing else []))

    @staticmethod
    def marked(data):
        """Only in a file that the sensor wrote does a comment say that a packet was stopped."""
        section = wire.block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1), [(4, b"egress-sensor")])
        return section + data[len(wire.section_block()):]

    def claim(self, run, destination, outcome, text):
        claims = self.write("claims.jsonl", json.dumps({"destination": destination, "outcome": outcome, "text": text}))
        self.sensor("claims", "import", claims, "--run", run)

    def report(self, *options):
        return json.loads(self.sensor("report", "--json", *options).stdout)

    def export(self, name="bundle", *options):
        self.sensor("export", name, *options)
        return self.dir / name


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def sum_again(folder):
    """What someone who edits a bundle would do next."""
    lines = [f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in sorted(contents(folder).items())
             if name != "SHA256SUMS"]
    (folder / "SHA256SUMS").write_text("".join(lines))


def columns(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]
