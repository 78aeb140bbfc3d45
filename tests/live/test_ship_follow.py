"""Shipping a watch while it goes on."""
import json
import signal
import subprocess

from tests.live import test_ship
from tests.live.clickhouse import Server
from tests.live.lab import ALLOWED4, OTHER4, wait_for
from tests.support.harness import SENSOR

TABLE = f"housekeeping\ntcp {ALLOWED4}:8123 label=ship\n"
SECRET = "canary-0123456789abcdef"


class Following(test_ship.ShipTest):
    def setUp(self):
        super().setUp()
        self.need("socat")
        self.server = Server(self.far, ALLOWED4)

    def watch(self, *words):
        return self.host.watch("--allow", self.write("allowed.txt", TABLE), "--canary", self.write("canary", SECRET),
                               *words)

    def follow(self):
        self.log = self.dir / "ship.log"
        with self.log.open("w") as log:
            return self.host.start(SENSOR, "ship", "--to", self.server.url, "--follow", "--every", "0.2s", stdout=log,
                                   stderr=log)

    def await_row(self, query):
        wait_for(lambda: self.server.shows(query), query)

    def leak(self, port):
        self.host.run("socat", "-u", "-", f"UDP:{OTHER4}:{port}", input="x")

    def test_open_flows_an_outage_and_the_end(self):
        shipper = self.follow()
        wait_for(lambda: "no such database" in self.log.read_text(), "the complaint")
        self.assertIn(TABLE.splitlines()[1], self.log.read_text())
        watch = self.watch()
        sender = self.host.start("socat", "-u", "-", f"TCP:{OTHER4}:7000", stdin=subprocess.PIPE)
        self.await_row("SELECT 1 FROM egress.leaks WHERE remote_port = 7000 AND payload_out = 0")
        self.leak(7001)
        self.await_row("SELECT 1 FROM egress.leaks WHERE remote_port = 7001")
        self.server.kill()
        wait_for(lambda: self.log.read_text().count("trying again") == 2, "the outage")
        print(SECRET, file=sender.stdin, flush=True)
        self.leak(7002)
        self.server.start()
        self.await_row("SELECT 1 FROM egress.leaks WHERE remote_port = 7000 AND payload_out = 24"
                       " AND notEmpty(canary_hits)")
        self.await_row("SELECT 1 FROM egress.leaks WHERE remote_port = 7002")
        self.await_row("SELECT 1 FROM egress.hosts WHERE watched_at = heard_at")
        self.assertEqual(self.server.value("SELECT result FROM egress.runs"), "running")
        watch.stop(status=1)
        self.await_row("SELECT 1 FROM egress.runs WHERE complete")
        shipper.send_signal(signal.SIGTERM)
        self.assertEqual(shipper.wait(), 0)
        self.assert_same()
        self.assertCountEqual(self.rows("SELECT remote_port FROM leaks"), [(7000,), (7001,), (7002,)])
        self.assertEqual(self.rows("SELECT * FROM flow_changes"), [])

    def test_only_what_changed_is_sent_again(self):
        self.watch()
        self.host.run("bash", "-c", f"for n in {{1..300}}; do echo >/dev/udp/{OTHER4}/7000; done")
        wait_for(lambda: self.value("SELECT sum(packets_out) FROM leaks") == 300, "the flows")
        self.assertGreater(self.sent()[1], 250)
        wait_for(lambda: self.sent()[1] < 20, "a small pass")
        self.assertEqual(self.server.value("SELECT sum(packets_out) FROM egress.leaks"), 300)

    def test_a_sensor_that_died_with_its_last_commits_lost(self):
        watch = self.watch()
        self.leak(7000)
        wait_for(lambda: self.ship() and self.server.shows("SELECT 1 FROM egress.leaks"), "the leak")
        watch.stop(status=None, how=signal.SIGKILL)
        self.rows("UPDATE runs SET frames = 0")
        self.ship()
        self.assertEqual(self.server.rows("SELECT kind FROM egress.gaps"), [("sensor-died",)])
        self.assertEqual(self.server.rows("SELECT result, complete FROM egress.runs"), [("leaks", 1)])
        self.assertEqual(self.sent(), (0, 0))
        self.sensor("allow", "add", OTHER4)
        self.sensor("classify", "--run", 1, status=3)
        self.ship()
        self.assertEqual(self.server.rows("SELECT * FROM egress.leaks"), [])
        self.assertEqual(self.sent(), (0, 0))

    def test_a_dead_sensor_gives_no_heartbeat_where_ship_may_not_write(self):
        self.watch().stop(status=None, how=signal.SIGKILL)
        self.rows("UPDATE runs SET started_at = '2001-01-01T00:00:00.000000Z'")
        self.db.chmod(0o444)
        self.ship()
        self.assertEqual(self.server.rows("SELECT watched_at FROM egress.silent_hosts"), [("2001-01-01 00:00:00",)])

    def test_across_rotations(self):
        watch = self.watch("--rotate", "0.5s")
        self.follow()
        self.host.run("bash", "-c", f"exec >/dev/udp/{OTHER4}/7000; for n in {{1..100}}; do echo; sleep .02; done")
        watch.stop(status=None)
        runs = self.value("SELECT count(*) FROM runs")
        self.await_row(f"SELECT sum(complete) AS n FROM egress.runs HAVING n = {runs}")
        self.assertGreater(runs, 1)
        self.assertEqual(self.server.rows("SELECT sum(packets_out) FROM egress.leaks"), [(100,)])
        self.assert_same()

    def test_a_merged_copy_does_not_hide_the_rest_of_the_run(self):
        watch = self.watch()
        self.sensor("merge", "--db", "fleet.db", self.db)
        self.ship("--db", "fleet.db")
        self.leak(7000)
        wait_for(lambda: self.ship() and self.server.shows("SELECT 1 FROM egress.leaks"), "the leak")
        watch.stop(status=1)
        self.ship()
        self.assertEqual(json.loads(self.ship("--db", "fleet.db", "--json").stdout)["unchanged"], 1)
        self.assert_same()

    def test_nor_does_a_copy_that_was_judged_again(self):
        watch = self.watch()
        self.sensor("merge", "--db", "fleet.db", self.db)
        self.sensor("classify", "--db", "fleet.db", "--run", 1, status=3)
        self.ship("--db", "fleet.db")
        self.leak(7000)
        wait_for(lambda: self.ship() and self.server.shows("SELECT 1 FROM egress.leaks"), "the leak")
        self.leak(7001)
        wait_for(lambda: self.value("SELECT count(*) FROM leaks") == 2, "the second leak")
        watch.stop(status=None, how=signal.SIGKILL)
        self.ship()
        self.assertEqual(self.sent("--db", "fleet.db"), (0, 0))
        self.assert_same()

    def test_no_packet_key_or_command_line_leaves(self):
        self.host.sensor("run", "--canary", self.write("canary", SECRET), "--", "sh", "-c",
                         f"echo {SECRET} | socat -u - UDP:{OTHER4}:7000", status=1)
        self.rows("INSERT INTO kept_keys SELECT run_id, id, ? FROM leaks", f"CLIENT_RANDOM {SECRET}")
        self.assertNotEqual(self.rows("SELECT id FROM packets WHERE instr(data, ?)", SECRET.encode()), [])
        self.host.sensor("run", "--db", "outer.db", "--canary", "canary", "--allow", self.write("allowed.txt", TABLE),
                         "--fail-on", "canary", "--", SENSOR, "ship", "--to", self.server.url)
        self.assertTrue(self.server.shows("SELECT 1 FROM egress.leaks WHERE notEmpty(canary_hits)"))
