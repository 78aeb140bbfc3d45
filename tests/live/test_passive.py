"""The default tap changes nothing, whatever state the sensor is in, and leaves nothing behind."""
import signal
from collections import Counter

from tests.live.firewalls import DIALECTS, DROPPED, OPEN, REJECTED, FirewallTest
from tests.live.lab import ALLOWED4, OTHER4, OTHER6, wait_for

TRIES = [(proto, address, port) for address in (OTHER4, OTHER6) for proto, port in [
    ("udp", OPEN), ("udp", DROPPED), ("udp", REJECTED), ("tcp", OPEN), ("tcp-briefly", DROPPED), ("tcp", REJECTED)]]


class Passive(FirewallTest):
    def ruleset(self):
        return self.host.run("nft", "--stateless", "list", "ruleset").stdout

    def totals(self):
        totals = Counter()
        for got in self.received():
            totals[got.proto, got.address, got.port] += got.size
        return totals

    def behaviour(self, sender, tries):
        """What the sender was told and what got out. The last try shows that the others have had their time."""
        before = self.totals()
        told = self.knock_from(sender, *tries, ("tcp", ALLOWED4, 443))
        return told, self.totals() - before

    def check_every_state(self, sender, tries, *options):
        rules = self.ruleset()
        alone = self.behaviour(sender, tries)
        watch = self.watch(*options)
        self.assertEqual(self.behaviour(sender, tries), alone, "running")
        watch.process.send_signal(signal.SIGSTOP)
        self.assertEqual(self.behaviour(sender, tries), alone, "stopped")
        watch.stop(-signal.SIGKILL, signal.SIGKILL)
        wait_for(lambda: self.ruleset() == rules, "the table to go")
        self.assertEqual(self.behaviour(sender, tries), alone, "killed")
        return alone

    def check_default_deny(self, dialect):
        self.default_deny(dialect)
        told, got_out = self.check_every_state(self.host, TRIES)
        self.assertEqual(told, ["ok", "EPERM", "EPERM", "ok", "timeout", "ECONNREFUSED"] * 2 + ["ok"])
        self.assertEqual({port for _, _, port in got_out}, {OPEN, 443})

    def test_nft(self):
        self.check_default_deny(DIALECTS[0])

    def test_iptables_nft(self):
        self.check_default_deny(DIALECTS[1])

    def test_iptables_legacy(self):
        self.check_default_deny(DIALECTS[2])

    def test_a_firewall_that_drops_fragments(self):
        guest = self.add_guest()
        self.filter("ip frag-off & 0x3fff != 0 drop; exthdr frag exists drop", hook="forward")
        tries = [("udp", to, port, 5, size) for to in (OTHER4, OTHER6) for port, size in [(OPEN, 9), (DROPPED, 4000)]]
        self.knock_from(guest, ("tcp", OTHER4, OPEN), ("tcp", OTHER6, OPEN))
        for options in (), ("--guest", "veth-guest"):
            _, got_out = self.check_every_state(guest, tries, *options)
            self.assertEqual({port for _, _, port in got_out}, {OPEN, 443})

    def test_a_queue_never_opens_the_firewall(self):
        self.default_deny()
        watch = self.watch("--tap", "nfqueue")
        tries = [("udp", OTHER4, DROPPED, 200), ("udp", OTHER6, REJECTED)]
        watch.process.send_signal(signal.SIGSTOP)
        self.knock_from(self.host, *tries)
        watch.process.send_signal(signal.SIGCONT)
        self.assertEqual(self.knock_from(self.host, ("tcp", OTHER4, REJECTED), ("tcp", OTHER6, REJECTED)),
                         ["ECONNREFUSED"] * 2)
        watch.stop(-signal.SIGKILL, signal.SIGKILL)
        _, got_out = self.behaviour(self.host, tries)
        self.assertEqual(set(got_out), self.arrived())
        self.assertEqual(self.arrived(), {("tcp", ALLOWED4, 443)})

    def test_it_outlasts_a_reload_and_its_listing_can_be_loaded(self):
        self.add_guest()
        for options in ("--guest", "veth-guest"), ():
            watch = self.watch(*options)
            self.nft("flush ruleset")
            self.default_deny()
            self.knock_from(self.host, ("udp", OTHER4, DROPPED, 100), ("udp", ALLOWED4, OPEN, 100))
            saved = self.host.run("nft", "list", "ruleset").stdout
            watch.stop(0)
            self.nft("flush ruleset\n" + saved)
            self.assertEqual(self.host.run("nft", "list", "tables").stdout, "table inet guard\n")
        self.assertEqual(self.found("blocked"), [("udp", OTHER4, DROPPED)])
