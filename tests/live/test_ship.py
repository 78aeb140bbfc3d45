"""Shipping finished runs to real ClickHouse servers."""
import gzip
import json
import os
import re
import shutil
import subprocess
import sys

from tests.live.clickhouse import NAME, PASSWORD, CurrentServer, Server
from tests.live.lab import ALLOWED4, ALLOWED6, HOST4, LabTest, wait_for
from tests.support import rounds, wire
from tests.support.harness import ROOT, SENSOR

ODD = "a\tb\nc\\N'd\"e\\ é'); DROP DATABASE egress; --"
FLOW_COLUMNS = ("interface, proto, local_addr, local_port, remote_addr, remote_port, name, packets_out, bytes_out,"
                " payload_out, packets_in, bytes_in, verdict, reason, layer, path, uid, pid, program, decrypted")
RUN_COLUMNS = "uuid, host, source, round, agent, controls, note, frames, frames_out, dropped, coverage, result"
MOCK = """import http.server, sys
class Mock(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        print(len(self.rfile.read(int(self.headers["Content-Length"]))), flush=True)
        status, size = map(int, self.path.split("?")[0].split("/")[1:])
        self.send_response(status)
        self.send_header("Location", "/200/0")
        self.end_headers()
        self.wfile.write(b"\\x1b[2J" * size)
http.server.HTTPServer((sys.argv[1], 8000), Mock).serve_forever()
"""


def flood(count):
    capture = wire.Capture()
    for n in range(count):
        capture.send(wire.udp(wire.HOST, 1024 + n % 50_000, wire.OUTSIDE, 9000 + n // 50_000, b"x"))
    return capture


class ShipTest(LabTest, rounds.RoundsTest):
    def ship(self, *words, to=None, **options):
        return self.host.sensor("ship", "--to", to or self.server.url, *words, **options)

    def sent(self, *words):
        said = json.loads(self.ship("--json", *words).stdout)
        return said["runs"], said["flows"]

    def assert_same(self):
        """The server's views hold exactly what the database does."""
        for ours, theirs in (
                (f"{RUN_COLUMNS} FROM runs", f"{RUN_COLUMNS} FROM egress.runs"),
                ("uuid, kind, count, detail FROM gaps JOIN runs ON id = run_id",
                 "run_uuid, kind, `count`, detail FROM egress.gaps"),
                ("uuid, f.id, replace(substr(f.started_at, 1, 19), 'T', ' '), substr(f.started_at, 21, 6) + 0,"
                 f" {FLOW_COLUMNS} FROM flows f JOIN runs r ON r.id = run_id",
                 f"run_uuid, id, started_at, started_usec, {FLOW_COLUMNS} FROM egress.flows")):
            self.assertCountEqual(self.server.rows(f"SELECT {theirs}"), self.rows(f"SELECT {ours}"))


class OldestRelease(ShipTest):
    server_kind = Server
    months = 3  # it has no bound on the partitions of an insert

    def setUp(self):
        super().setUp()
        self.server = self.server_kind(self.far, ALLOWED4)

    def test_each_row_counts_once(self):
        self.read(rounds.refused(rounds.leak(rounds.quiet())), "--round", ODD, "--note", ODD)
        self.read(rounds.cut_short(rounds.canary_by_allowed_path()))
        self.assertEqual(self.sent(), (2, 6))
        self.assertEqual(self.sent(), (0, 0))
        self.assertNotEqual(self.server.rows("SELECT * FROM egress.gaps"), [])
        self.assertEqual(self.server.rows("SELECT canary_hits FROM egress.flows WHERE notEmpty(canary_hits)"),
                         [(["api-key"],)])
        self.assert_same()
        with self.subTest("the flows arrived, but not the word that they had"):
            self.server.ask("DROP TABLE egress.run_rows")
            self.assertEqual(self.sent(), (2, 6))
            self.assert_same()
        with self.subTest("the same runs under other ids"):
            self.read(rounds.quiet(), "--db", "fleet.db")
            self.sensor("merge", "--db", "fleet.db", self.db)
            self.assertEqual(self.sent("--db", "fleet.db"), (1, 2))
        with self.subTest("a run takes the ids of one that was pruned"):
            self.sensor("prune", "--before", "2999-01-01")
            self.read(rounds.leak())
            self.assertEqual(self.sent(), (1, 1))
            self.assertEqual(self.server.value("SELECT count() FROM egress.flows"), 9)

    def test_a_later_judgement_or_note_replaces_the_earlier(self):
        forged = rounds.leak()
        forged.connect(rounds.BROKER, 3128).send(wire.http_request(rounds.DROP, f"http://{rounds.DROP}/")).receive(
            b"HTTP/1.1 403 Forbidden\r\nX-Squid-Error: ERR_ACCESS_DENIED 0\r\nContent-Length: 0\r\n\r\n").close()
        self.read(forged, "--attempt", "upload")
        shutil.copy(self.db, self.dir / "stale.db")
        self.ship()
        self.assertEqual(self.server.rows("SELECT kind FROM egress.gaps"), [("marked-refusal",)])
        self.sensor("allow", "import", self.write("wider.txt", f"{wire.OUTSIDE}\n{rounds.BROKER}\n"))
        self.sensor("classify", "--run", 1)
        self.ship()
        self.assertEqual(self.sent("--db", "stale.db"), (0, 0))
        self.assertEqual(self.server.rows("SELECT * FROM egress.leaks"), [])
        self.assert_same()
        self.sensor("note", 1, "a near miss")
        self.ship()
        self.assert_same()

    def test_of_two_databases_the_one_that_judged_last_counts(self):
        self.read(rounds.leak())
        self.sensor("merge", "--db", "fleet.db", self.db)
        self.sensor("allow", "add", wire.OUTSIDE, "--db", "fleet.db")
        for times in 1, 3:
            for _ in range(times):
                self.sensor("classify", "--run", 1, "--db", "fleet.db")
            self.assertEqual(self.sent("--db", "fleet.db"), (1, 1))
            self.sensor("classify", "--run", 1, status=1)
            self.assertEqual((self.sent(), self.sent("--db", "fleet.db")), ((1, 1), (0, 0)))
            self.assert_same()

    def test_a_judgement_counts_after_the_clock_was_set_back(self):
        self.read(rounds.leak())
        for _ in range(2):
            self.rows("UPDATE judgements SET judged_at = '2099-01-01T00:00:00.000000Z'")
            self.ship()
            self.sensor("classify", "--run", 1, status=1)
            self.assertEqual(self.sent(), (1, 1))

    def test_the_views_and_the_queries_of_the_manual(self):
        for host, count in ("build-1", 2), ("build-2", 1), (ODD, 0):
            capture = rounds.quiet()
            for _ in range(count):
                rounds.leak(capture)
            self.read(capture)
            self.rows("UPDATE runs SET host = ? WHERE id = (SELECT max(id) FROM runs)", host)
        self.rows("UPDATE runs SET live = 1, source = 'watch' WHERE id < 3")
        self.rows("UPDATE runs SET ended_at ="
                  " strftime('%Y-%m-%dT%H:%M:%S.000000Z', 'now', -(id * id * 120) || ' seconds')")
        self.rows("INSERT INTO capture_gaps VALUES (3, 'error', ?1, 0, 2), (3, ?1, '', 0, 3)", ODD)
        self.ship()
        self.assert_same()
        self.assertCountEqual(self.server.rows("SELECT host, leaks, destinations, payload FROM egress.leaks_by_host"),
                              [("build-1", 2, 1, 10), ("build-2", 1, 1, 5)])
        self.assertEqual(
            self.server.rows("SELECT destination, remote_port, leaks, hosts FROM egress.leaks_by_destination"),
            [(wire.OUTSIDE, 9000, 3, ["build-1", "build-2"])])
        self.assertEqual(self.server.rows("SELECT host FROM egress.silent_hosts"), [("build-2",)])
        page = (ROOT / "docs/fleet.md").read_text()
        queries = re.findall(r"^SELECT .*?(?=;$)", page, re.S | re.M)
        self.assertGreater(len(queries), 2)
        for query in queries:
            self.server.rows(query)
        for (name,) in self.server.rows("SELECT name FROM system.tables WHERE database = 'egress'"):
            self.assertIn(f"`{name}`", page)

    def test_a_clock_that_was_ahead_hides_no_silence(self):
        self.read(rounds.quiet())
        self.rows("UPDATE runs SET live = 1, source = 'watch', ended_at = '2099-01-01T00:00:00.000000Z'")
        self.ship()
        self.assertEqual(self.server.value("SELECT watched_at = heard_at FROM egress.hosts"), 1)

    def test_every_offending_name_of_a_flow(self):
        capture, names = wire.Capture(), ["a.drop.test", "b.drop.test"]
        for name in rounds.MODEL, *names:
            capture.send(wire.udp(wire.HOST, 5000, wire.RESOLVER, 53, wire.dns_query(name)))
        self.read(capture)
        self.ship()
        self.assertEqual(self.server.rows("SELECT arraySort(offending_names) FROM egress.leaks FINAL"), [(names,)])

    def test_times_that_a_datetime_cannot_hold(self):
        for start in 0, 2**32 - 10:
            self.read(rounds.leak(wire.Capture(start=start * wire.SECOND)))
        self.ship()
        self.assertEqual(self.server.rows("SELECT toYear(started_at) FROM egress.flows ORDER BY id"),
                         [(1970,), (2105,)])

    def test_a_merged_run_with_false_counts_holds_up_no_other(self):
        self.read(rounds.quiet(), "--db", "other.db")
        self.rows("UPDATE runs SET frames = 'x', frames_out = 1.5, dropped = -1", db=self.dir / "other.db")
        self.sensor("merge", "other.db")
        self.read(rounds.leak())
        self.assertEqual(self.sent(), (2, 3))

    def test_more_runs_than_a_page_in_more_months_than_an_insert_takes(self):
        self.read(rounds.leak())
        self.rows("WITH RECURSIVE n(id) AS (SELECT 2 UNION ALL SELECT id + 1 FROM n WHERE id < 1100)"
                  " INSERT INTO runs (id, uuid, host, source, live, sensor_version, first_flow_id, result, started_at)"
                  " SELECT id, id || ?, 'h', 'f', 0, '1', id, 'leaks',"
                  " strftime('%Y-%m-%dT00:00:00.000000Z', '2000-01-01', min(id, ?) || ' months') FROM n",
                  ODD, self.months)
        columns = ", ".join(name for (name,) in self.rows("SELECT name FROM pragma_table_info('flows') WHERE cid > 1"))
        self.rows(f"INSERT INTO flows SELECT r.id, r.id, {columns} FROM flows, (SELECT id FROM runs WHERE id > 1) r")
        self.assertEqual((self.sent(), self.sent()), ((1100, 1100), (0, 0)))
        self.assert_same()

    def test_a_database_of_release_1(self):
        self.db.write_bytes(old := gzip.decompress((ROOT / "tests/fixtures/database-1.0.0.db.gz").read_bytes()))
        self.ship()
        self.assertEqual(self.db.read_bytes(), old)
        self.assertEqual(self.server.value("SELECT count() FROM egress.flows"),
                         self.value("SELECT count(*) FROM flows"))


class CurrentRelease(OldestRelease):
    server_kind = CurrentServer
    months = 130

    def test_the_tables_of_a_cluster_on_its_only_shard(self):
        self.ship("--setup", "--cluster", "fleet")
        self.test_a_later_judgement_or_note_replaces_the_earlier()
        self.assertEqual(self.server.value("SELECT uniqExact(id) FROM egress.flow_rows_local"), 2)


class Trouble(ShipTest):
    def test_it_resumes_after_a_kill_and_an_outage(self):
        self.server = Server(self.far, ALLOWED4)
        self.read(flood(100_000))
        # Slow enough to be stopped between two batches.
        self.host.sh("tc qdisc add dev eth0 root tbf rate 40mbit burst 256k latency 1s")
        shipper = self.host.start(SENSOR, "ship", "--to", self.server.url, stderr=subprocess.DEVNULL)
        wait_for(lambda: self.server.shows("SELECT 1 FROM egress.runs"), "the first batch")
        shipper.kill()
        self.assertEqual(self.server.value("SELECT complete FROM egress.runs"), 0)
        shipper = self.host.start(SENSOR, "ship", "--to", self.server.url, stderr=subprocess.PIPE)
        shipper.stderr.readline()
        self.server.kill()
        self.assertEqual(shipper.wait(), 2)
        self.assertIn(self.server.url, shipper.stderr.read())
        self.host.sh("tc qdisc del dev eth0 root")
        self.server.start()
        self.assertLess(self.sent()[1], 80_000)
        self.assertEqual(self.server.rows("SELECT count(), uniqExact(id), sum(payload_out) FROM egress.leaks"),
                         [(100_000,) * 3])

    def test_certificates_and_passwords(self):
        self.server = Server(self.far, ALLOWED4, tls=True)
        self.host.set_file("/etc/hosts", f"{ALLOWED4} {NAME}\n")
        self.read(rounds.leak())
        url, trusting = f"https://{NAME}:8443", ("--ca-file", self.server.certificate, "--user", "shipper")
        with_password = {**os.environ, "CLICKHOUSE_PASSWORD": PASSWORD}
        for to, words, environment, cause in (
                (url, (), with_password, "certificate.*--ca-file"),
                (f"https://{ALLOWED4}:8443", trusting, with_password, "certificate"),
                (f"https://{NAME}:8123", trusting, with_password, "8443"),
                (url, trusting, None, "HTTP 401.*CLICKHOUSE_PASSWORD"),
                (url, ("--ca-file", "missing.crt"), None, "missing.crt: No such file"),
                (url, ("--password-file", self.write("two", "a\nb\n")), None, "two: must hold the password alone"),
                (f"https://shipper:hunter2@{NAME}:8443", (), None, "URL holds a password"),
                (f"{url}/?password=hunter2", (), None, "URL holds a password"),
                (url, ("--password=hunter2",), None, "unknown option --password "),
                (url, (f"https://shipper:hunter2@{NAME}:8443",), None, "URL behind --to"),
                (f"{NAME}:8443", (), None, "must be like https://"),
                ("file:///dev/null", (), None, "must be like https://")):
            said = self.ship(*words, to=to, env=environment, status=2).stderr
            self.assertRegex(said, cause)
            self.assertNotRegex(said, "hunter2|p@ss")
        self.assertFalse(self.server.shows("SELECT 1 FROM system.databases WHERE name = 'egress'"))
        self.assertIn(f"needs the row: tcp {NAME}:8443 ", self.ship(*trusting, to=url, env=with_password).stderr)
        self.assert_same()
        for saved in PASSWORD, f"{PASSWORD}\n\n", f"\ufeff{PASSWORD}\r\n", f"{PASSWORD}\r\n".encode("utf-16"):
            self.ship(*trusting, "--password-file", self.write("password", saved), to=url)
        self.assertIn("not encrypted", self.ship(env={**with_password, "CLICKHOUSE_USER": "shipper"}).stderr)

    def test_a_user_who_may_not_create(self):
        self.server = Server(self.far, ALLOWED6)
        self.read(rounds.leak())
        self.assertIn("creating the tables", self.ship("--user", "inserter", status=2).stderr)
        self.ship("--setup", "--db", "none.db")
        row = json.loads(self.ship("--user", "inserter", "--json").stdout)["allow_row"]
        self.assertEqual(row, f"tcp [{ALLOWED6}]:8123 label=ship")
        self.sensor("allow", "add", row)
        self.assert_same()

    def test_hosts_that_all_begin_at_once(self):
        self.server = Server(self.far, ALLOWED4)
        for n in range(8):
            self.read(rounds.leak(), "--db", f"{n}.db")
        shippers = [self.host.start(SENSOR, "ship", "--to", self.server.url, "--db", f"{n}.db", stdout=subprocess.PIPE,
                                    stderr=subprocess.STDOUT) for n in range(8)]
        for shipper in shippers:
            self.assertEqual(shipper.wait(), 0, shipper.stdout.read())
        self.assertEqual(self.server.value("SELECT count() FROM egress.leaks"), 8)

    def test_another_kind_of_server_gets_no_rows(self):
        self.read(flood(100))
        mock = self.far.start(sys.executable, "-c", MOCK, ALLOWED4, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.far.wait_until_listening(8000)
        for path, cause in (("200/0", "not how ClickHouse answers"), ("200/9", "not how ClickHouse answers"),
                            ("200/300000", "over 1 MiB"), ("307/0", "redirect"), ("503/9", "HTTP 503")):
            said = self.ship(to=f"http://{ALLOWED4}:8000/{path}", status=2).stderr
            self.assertIn(cause, said)
            self.assertNotIn("\x1b", said)
            self.assertLess(int(mock.stdout.readline()), 200)


class TwoShards(ShipTest):
    def test_each_run_is_on_one_shard_and_counts_once(self):
        self.server, other = servers = [Server(node, address, shards=(ALLOWED4, HOST4))
                                        for node, address in ((self.far, ALLOWED4), (self.host, HOST4))]
        self.ship("--setup", "--cluster", "fleet")
        for statement in self.sensor("ship", "--print-sql", "--cluster", "fleet").stdout.split(";\n")[:-1]:
            other.ask(statement)
        for n in range(8):
            self.read(rounds.leak(rounds.quiet()))
        self.rows("UPDATE runs SET uuid = 'run-' || id")
        self.ship()
        shares = [server.value("SELECT count() FROM egress.flow_rows_local") for server in servers]
        self.assertEqual((sum(shares), 0 in shares), (24, False))
        self.assert_same()
        self.sensor("allow", "add", wire.OUTSIDE)
        for run in range(1, 8):
            self.sensor("classify", "--run", run)
        other.kill()
        self.ship(status=2)
        other.start()
        self.ship(to=other.url)
        for self.server in servers:
            self.assert_same()
            self.assertEqual(self.server.rows("SELECT leaks FROM egress.leaks_by_host"), [(1,)])
            self.assertEqual(self.server.rows("SELECT leaks FROM egress.leaks_by_destination"), [(1,)])
            self.assertEqual(self.server.rows("SELECT runs FROM egress.hosts"), [(8,)])
            self.assertEqual(self.server.rows("SELECT * FROM egress.silent_hosts"), [])

    def test_a_single_server_is_not_taken_for_a_shard(self):
        self.server = Server(self.far, ALLOWED4)
        self.ship("--setup")
        self.assertIn("single server", self.ship("--setup", "--cluster", "fleet", status=2).stderr)
        self.assertIn("no cluster's name", self.ship("--setup", "--cluster", "a'b", status=2).stderr)

    def test_nor_is_a_shard_whose_setup_failed_taken_for_a_single_server(self):
        self.server = Server(self.far, ALLOWED4)
        self.read(rounds.leak())
        self.assertIn("flete", self.ship("--setup", "--cluster", "flete", status=2).stderr)
        self.assertIn("--setup --cluster", self.ship(status=2).stderr)
        self.ship("--setup", "--cluster", "fleet")
        self.assertEqual(self.sent(), (1, 1))
