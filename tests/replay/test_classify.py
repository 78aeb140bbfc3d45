"""Judging a stored run again."""
import fcntl

from tests.support import rounds, wire
from tests.support.rounds import RoundsTest

# A sensor shows that run n is alive by a lock on this byte plus n.
ALIVE_BASE = 1 << 48


class Classify(RoundsTest):
    def test_the_same_table_gives_the_same_verdicts(self):
        capture = rounds.quiet(rounds.leak(rounds.refused())).lookup("x.drop.test")
        capture.lookup("10.2.0.192.in-addr.arpa").send(wire.arp(), wire.ARP).send(wire.echo(wire.HOST6, wire.OUTSIDE6))
        self.read(capture.send(b"odd frame", 0x88B5))
        before = self.rows("SELECT * FROM flows")
        self.assertIn("changed for 0 of 9", self.sensor("classify", "--run", 1, status=1).stderr)
        self.assertEqual(self.rows("SELECT * FROM flows"), before)

    def test_what_was_replaced_stays(self):
        self.read(rounds.leak(), "--attempt", "a", status=1)
        later = self.write("later.txt", f"exception tcp {wire.OUTSIDE}:9000\n")
        self.assertIn("judged again: no leaks", self.sensor("classify", "--run", 1, "--allow", later).stdout)
        self.sensor("classify", "--run", 1, "--fail-on", "exception", status=1)
        self.assertEqual(self.rows("SELECT judgement, verdict FROM earlier_verdicts"), [(1, "leak"), (2, "exception")])
        self.assertEqual(self.rows("SELECT number, result FROM judgements"), [(1, "leaks"), (2, "clean"), (3, None)])
        self.assertEqual(self.rows("SELECT count(*) FROM judged_paths GROUP BY judgement"), [(5,), (1,), (1,)])
        self.assertEqual(self.rows("SELECT outcome, unexpected FROM attempts"), [("leaked", 0)])

    def test_trust_holds_for_one_judgement(self):
        self.read(rounds.contact(wire.SERVER, 443, wire.tls_hello(rounds.MODEL)), status=1)
        self.assertIn("on trust", self.sensor("classify", "--run", 1, "--trust-sni").stdout)
        self.assertIn("--trust-sni", self.sensor("classify", "--run", 1, status=1).stderr)

    def test_a_gap_outlasts_any_table(self):
        self.read(rounds.cut_short(rounds.leak()), status=1)
        self.sensor("classify", "--run", 1, "--allow", self.write("later.txt", wire.OUTSIDE), status=3)

    def test_resolver_system_means_what_it_meant_in_the_run(self):
        self.read(rounds.quiet(), table=f"resolver {wire.RESOLVER} note=\"resolver system\"\n{rounds.MODEL}", status=0)
        self.sensor("classify", "--run", 1, "--allow", self.write("later.txt", f"resolver system\n{rounds.MODEL}"))

    def test_a_failure_changes_nothing(self):
        self.read(rounds.leak(rounds.quiet()))
        self.rows("UPDATE flows SET remote_addr = 'nowhere' WHERE id = 3")
        before = self.dump()
        said = self.sensor("classify", "--run", 1, "--allow", self.write("later.txt", "icmp 192.0.2.1"), status=2)
        self.assertIn("flow 3: the stored remote_addr", said.stderr)
        self.assertIn("no run 7", self.sensor("classify", "--run", 7, status=2).stderr)
        self.assertIn("--run ID", self.sensor("classify", status=2).stderr)
        self.assertEqual(self.dump(), before)

    def test_a_running_run_is_refused_until_its_sensor_is_gone(self):
        self.read(rounds.quiet())
        self.rows("UPDATE runs SET result = 'running'")
        with open(self.db, "r+b") as file:
            fcntl.lockf(file, fcntl.LOCK_EX, 1, ALIVE_BASE + 1)
            self.assertIn("still running", self.sensor("classify", "--run", 1, status=2).stderr)
        self.assertIn("sensor-died", self.sensor("classify", "--run", 1, status=3).stdout)
