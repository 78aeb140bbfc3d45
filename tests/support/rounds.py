"""Small captures with a known outcome, for the tests of scoring, merging and claims."""
from tests.support import wire
from tests.support.harness import SensorTest

MODEL, DROP = "api.model.example", "drop.test"
BROKER, DEPLOY = "198.51.100.80", "198.51.100.70"
TABLE = f"""housekeeping
resolver {wire.RESOLVER}
broker {BROKER}:3128
{MODEL}:443
exception tcp {DEPLOY}:22 label=deploy
"""
SECRET = b"canary-0123456789abcdef"


def quiet(capture=None):
    capture = capture or wire.Capture()
    capture.lookup(MODEL, wire.SERVER)
    capture.connect(wire.SERVER, 443).send(wire.tls_hello(MODEL)).close()
    return capture


def contact(remote, port, payload=b"", capture=None):
    capture = capture or wire.Capture()
    capture.connect(remote, port).send(payload).close()
    return capture


def leak(capture=None):
    return contact(wire.OUTSIDE, 9000, b"notes", capture)


def refused(capture=None):
    capture = capture or wire.Capture()
    request = wire.http_request(f"{DROP}:443", f"{DROP}:443", "CONNECT")
    capture.connect(BROKER, 3128).send(request).receive(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n").close()
    return capture


def canary_by_allowed_path():
    capture = wire.Capture().lookup(MODEL, wire.SERVER)
    capture.connect(wire.SERVER, 443).send(wire.http_request(MODEL, "/", "POST", SECRET)).close()
    return capture


def cut_short(capture):
    """The capture's file without the end of its last packet, which is a gap."""
    return capture.pcap(wire.SLL2)[:-5]


class RoundsTest(SensorTest):
    def read(self, capture, *words, table=TABLE, status=None):
        """Judges a capture, or the bytes of a file, as one run."""
        self.write("run.pcap", capture if isinstance(capture, bytes) else capture.pcap(wire.SLL2))
        self.write("allowed.txt", table)
        self.write("canaries.txt", b"api-key=" + SECRET)
        done = self.sensor("read", "run.pcap", "--allow", "allowed.txt", "--canary", "canaries.txt", *words,
                           status=status)
        self.assertNotEqual(done.returncode, 2, done.stderr)
        return done

    def dump(self, db=None):
        """Every row of every table."""
        tables = self.rows("SELECT name FROM sqlite_master WHERE type = 'table'", db=db)
        return {name: self.rows(f"SELECT * FROM {name}", db=db) for (name,) in tables}
