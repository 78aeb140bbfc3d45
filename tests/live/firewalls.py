"""What the tests of the tap share: firewalls in three dialects, and ways to knock on them."""
import json
import shlex
import sys
from pathlib import Path

from tests.live.lab import ALLOWED4, ALLOWED6, wait_for
from tests.live.traffic import TrafficTest

DIALECTS = ("nft", "iptables-nft", "iptables-legacy")
# Default deny, with one port left open by mistake and one that is rejected instead of dropped.
OPEN, DROPPED, REJECTED = 7000, 7001, 7002
KNOCK = Path(__file__).with_name("knock.py")


def knock(*tries):
    """The shell line for knock.py; each try is a tuple of its fields."""
    return shlex.join([sys.executable, "-B", str(KNOCK), *(",".join(map(str, fields)) for fields in tries)])


def nft_default_deny(hook):
    return f"""table inet guard {{ chain {hook} {{ type filter hook {hook} priority 0; policy drop;
        oif lo accept; meta l4proto ipv6-icmp accept; ct state established,related accept
        ip daddr {ALLOWED4} accept; ip6 daddr {ALLOWED6} accept; th dport {OPEN} accept
        tcp dport {REJECTED} reject with tcp reset; udp dport {REJECTED} reject
    }}; }}"""


def iptables_default_deny(program, allowed, hook):
    rules = ["-o lo -j ACCEPT", "-p 58 -j ACCEPT", "-m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT",
             f"-d {allowed} -j ACCEPT", f"-p tcp --dport {OPEN} -j ACCEPT", f"-p udp --dport {OPEN} -j ACCEPT",
             f"-p tcp --dport {REJECTED} -j REJECT --reject-with tcp-reset", f"-p udp --dport {REJECTED} -j REJECT"]
    return "\n".join([f"{program} -P {hook}", *(f"{program} -A {hook.split()[0]} {rule}" for rule in rules)])


class FirewallTest(TrafficTest):
    def setUp(self):
        super().setUp()
        self.need("nft")
        if self.host.run("nft", "list", "tables", status=None).returncode != 0:
            self.skipTest("this kernel has no nftables")

    def nft(self, script):
        self.host.run("nft", "-f", "-", input=script)

    def filter(self, rules, hook="output", priority=0):
        self.nft(f"table inet guard {{ chain {hook} {{ type filter hook {hook} priority {priority}; {rules}\n}}; }}")

    def nat(self, hook, rules):
        self.nft(f"table inet nat {{ chain {hook} {{ type nat hook {hook} priority 0; {rules}\n}}; }}")

    def default_deny(self, dialect="nft", hook="output"):
        if dialect == "nft":
            self.nft(nft_default_deny(hook))
            return
        self.need(dialect)
        if self.host.run(dialect, "-S", status=None).returncode != 0:
            self.skipTest(f"{dialect} does not work here")
        for program, allowed in (dialect, ALLOWED4), (dialect.replace("iptables", "ip6tables"), ALLOWED6):
            self.host.sh(iptables_default_deny(f"{program} -w", allowed, f"{hook.upper()} DROP"))

    def knock_from(self, node, *tries):
        return json.loads(node.sh(knock(*tries)).stdout)

    def watch(self, *words):
        watch = self.host.watch(*words)
        wait_for(lambda: self.latest("coverage"), "the run's coverage")
        self.need_coverage("tap: nf")
        return watch

    def need_coverage(self, words):
        """Skips where the host or the build lacks the means, as the latest run tells."""
        if words not in self.latest("coverage"):
            self.skipTest(self.latest("coverage"))

    def found(self, verdict, columns="proto, remote_addr, remote_port"):
        """The latest run's flows with this verdict, apart from link upkeep."""
        return sorted(self.rows(f"select {columns} from flows where run_id = ? and verdict = ? "
                                "and traits not like '%upkeep%'", self.latest("id"), verdict), key=str)

    def arrived(self):
        return {(got.proto, got.address, got.port) for got in self.received()}
