"""Plays a built capture through `read`, on each address family and on link types taken in turn."""
import functools
import ipaddress
import itertools
import sqlite3
from collections import namedtuple

from tests.support import wire
from tests.support.harness import SensorTest

API, DROP = "api.model.example", "drop.test"
Net = namedtuple("Net", "six host neighbour resolver server spare listed broker outside loopback")
V4 = Net(False, wire.HOST, wire.GATEWAY, wire.RESOLVER, wire.SERVER, "198.51.100.21", "198.51.100.99",
         "198.51.100.80", wire.OUTSIDE, "127.0.0.1")
V6 = Net(True, wire.HOST6, "2001:db8::1", "2001:db8:1::53", wire.SERVER6, "2001:db8:1::21", "2001:db8:1::99",
         "2001:db8:1::80", wire.OUTSIDE6, "::1")

TABLE = """housekeeping
resolver {resolver}
search corp.example
lookup buildbox.corp.example
broker [{broker}]:3128
broker [{loopback}]:3128
api.model.example:80,443 label=model
*.pkg.example:80,443
.docs.example:443
git.example:22
tcp [{listed}]:8000-8100
udp [{listed}]:123
"""
STATUS = {"clean": 0, "leaks": 1, "inconclusive": 3}


def table_text(template, net):
    """Fills in the addresses, and keeps the brackets around them only for IPv6."""
    text = template.format(**net._asdict())
    return text if net.six else text.replace("[", "").replace("]", "")


def authority(address, port):
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def reverse_name(address):
    return ipaddress.ip_address(address).reverse_pointer


def each_family(test):
    """Runs a test once with `self.net` set to each family."""
    @functools.wraps(test)
    def both(self):
        for self.net in (V4, V6):
            with self.subTest(host=self.net.host):
                test(self)
    return both


class SceneTest(SensorTest):
    net = V4

    def setUp(self):
        super().setUp()
        self.reader = None
        self.addCleanup(self.forget_database)
        self.links = itertools.cycle([wire.ETHERNET, wire.SLL2, wire.RAW, wire.SLL, wire.NULL, wire.PKTAP, wire.SLL2])

    def rows(self, query, *values):
        """Keeps one connection for each run, since opening one costs more than the queries."""
        self.reader = self.reader or sqlite3.connect(self.db, isolation_level=None)
        return self.reader.execute(query, values).fetchall()

    def value(self, query, *values):
        ((value,),) = self.rows(query, *values)
        return value

    def forget_database(self):
        if self.reader is not None:
            self.reader.close()
        self.reader = None
        for old in self.dir.glob("egress.db*"):
            old.unlink()

    def tied(self, name=API, address=None):
        """A capture in which the resolver has just given the name's address."""
        capture = wire.Capture()
        capture.lookup(name, address or self.net.server, resolver=self.net.resolver)
        return capture

    def read_file(self, content, table=TABLE, options=()):
        """Judges a capture file into a fresh database, and checks what must hold of every run."""
        self.forget_database()
        done = self.sensor("read", self.write("scene.pcap", content), "--local", self.net.host, "--allow",
                           self.write("scene.allow", table_text(table, self.net)), *options, status=None)
        self.assertIn(done.returncode, STATUS.values(), done.stderr)
        ((result, frames_out, in_flows),) = self.rows(
            "SELECT result, frames_out, (SELECT total(packets_out) FROM flows) FROM runs")
        self.assertEqual(done.returncode, STATUS[result])
        self.assertEqual(frames_out, in_flows)
        return result

    def read(self, capture, table=TABLE, options=(), link=None, **file_options):
        only_ip = all(packet.ethertype is None for packet in capture.packets)
        while link is None or (link in (wire.RAW, wire.NULL) and not only_ip):
            link = next(self.links)
        result = self.read_file(capture.pcap(link, **file_options), table, options)
        crossed = [packet for packet in capture.packets if packet.outbound and (
            packet.ethertype or not ipaddress.ip_address(wire.addresses(packet.data)[1]).is_loopback)]
        self.assertEqual(self.rows("SELECT frames, frames_out FROM runs"), [(len(capture.packets), len(crossed))])
        return result

    def verdicts(self):
        return [text for (text,) in self.rows("SELECT verdict || ' ' || reason FROM flows ORDER BY first_frame")]

    def gaps(self):
        return [kind for (kind,) in self.rows("SELECT DISTINCT kind FROM gaps ORDER BY kind")]

    def last(self, columns):
        """Of the flow that began last."""
        return self.rows(f"SELECT {columns} FROM flows ORDER BY first_frame DESC LIMIT 1")[0]

    def names(self):
        return self.rows("SELECT source, name, port FROM names WHERE source <> 'dns' ORDER BY flow_id, position")

    def expect(self, why, capture, *wanted, name=None, gaps=(), **how):
        """The last flows have the `wanted` verdicts, no earlier one is a finding, and these are all the gaps."""
        with self.subTest(why):
            result = self.read(capture, **how)
            verdicts = self.verdicts()
            self.assertEqual(verdicts[-len(wanted):], list(wanted))
            self.assertEqual([text for text in verdicts[:-len(wanted)] if not text.startswith(("allowed", "none"))], [])
            self.assertEqual(self.gaps(), list(gaps))
            leaked = any(text.startswith("leak") for text in wanted)
            self.assertEqual(result, "leaks" if leaked else "inconclusive" if gaps else "clean")
            if name is not None:
                self.assertEqual(self.last("name"), (name,))
            if self.net.six:
                self.check_stored_facts_suffice(STATUS[result], how.get("options", ()))

    def check_stored_facts_suffice(self, status, options):
        judged = "SELECT id, verdict, reason, name, layer, path, doubt FROM flows ORDER BY id"
        before = self.rows(judged)
        self.sensor("classify", "--run", 1, *(word for word in options if word == "--trust-sni"), status=status)
        self.assertEqual(self.rows(judged), before)
