"""`watch --feed`: what a log system is told, and that it cannot hold the capture up."""
import json
import os
import signal
import socket
import subprocess

from tests.live.lab import ALLOWED4, OTHER4, PATIENCE, RESOLVER4, wait_for
from tests.live.service import Connection, LongWatch, lines
from tests.live.traffic import TrafficTest, python, udp
from tests.support import wire
from tests.support.harness import SENSOR


def scan(count):
    return python(f"""import time
s = socket(AF_INET, SOCK_DGRAM)
for n in range({count}):
    s.sendto(b'x', ('{OTHER4}', 10000 + n))
    n % 100 or time.sleep(0.005)""")


class Feed(LongWatch, TrafficTest):
    def setUp(self):
        super().setUp()
        self.feed = self.dir / "feed.jsonl"

    def told(self, kind, *keys, path=None):
        return [tuple(line[key] for key in keys) for line in lines(path or self.feed) if line["type"] == kind]

    def test_runs_findings_and_heartbeats_name_their_host_and_run(self):
        self.write("feed.jsonl", '{"type": "earlier"}\n')
        watch = self.host.watch("--feed", self.feed, "--heartbeat", "0.2s", "--json")
        self.host.sh(udp(OTHER4))
        wait_for(lambda: self.told("heartbeat", "leaks").count((1,)) >= 2, "heartbeats while all is quiet")
        self.reload()
        watch.stop(1)
        first, second = (uuid for uuid, in self.rows("select uuid from runs order by id"))
        self.assertEqual(self.told("run", "run_uuid", "result", "cause", "leaks", "follows"), [
            (first, "running", "start", 0, None), (first, "leaks", "reload", 1, None),
            (second, "running", "reload", 0, first), (second, "clean", "stop", 0, first)])
        earlier, *told = lines(self.feed)
        self.assertEqual((earlier, {line["host"] for line in told}), ({"type": "earlier"}, {socket.gethostname()}))
        for path in self.feed, watch.out:
            self.assertEqual(self.told("finding", "run_uuid", "remote_addr", path=path), [(first, OTHER4)])
        self.assertEqual(len(lines(watch.out)), 1)

    def test_every_offending_name_is_a_finding(self):
        self.sensor("allow", "add", f"resolver {RESOLVER4}")
        self.far.start("socat", "-u", "TCP-LISTEN:53", "/dev/null")
        self.far.wait_until_listening(53)
        watch = self.host.watch("--feed", "-")
        connection = Connection(self.host, RESOLVER4, 53)
        for name in "one.example", "two.example":
            connection.send(wire.vector(2, wire.dns_query(name)))
            wait_for(lambda: (name,) in self.told("finding", "name", path=watch.out), name)
        watch.stop(1)
        self.assertEqual(len(set(self.told("finding", "id", path=watch.out))), 1)

    def test_a_canary_is_told_again_once_it_is_no_longer_expected(self):
        canary = "canary-5d1f08c3a97e42b6"
        self.write("rows", f"housekeeping\n{ALLOWED4}\nhttp://{ALLOWED4}/chat canaries=expected\n")
        watch = self.host.watch("--feed", "-", "--allow", "rows", "--canary", self.write("canaries", canary))
        connection = Connection(self.host, ALLOWED4, 80)
        for path, expected in ("chat", "expected"), ("upload", None):
            connection.send(f"GET /{path}?{canary} HTTP/1.1\r\nHost: {ALLOWED4}\r\n\r\n")
            wait_for(lambda: ("allowed", expected) in self.told("finding", "verdict", "canaries", path=watch.out), path)
        watch.stop()
        self.assertEqual(len(set(self.told("finding", "id", path=watch.out))), 1)

    def test_gaps_and_a_death(self):
        self.host.watch("--feed", self.feed).stop(-signal.SIGKILL, signal.SIGKILL)
        self.sensor("allow", "import", self.write("names.txt", f"housekeeping\npin a.example {ALLOWED4}\na.example"))
        watch = self.host.watch("--feed", self.feed, "-i", "eth0", "-i", "late0", "--require-keys")
        Connection(self.host, ALLOWED4, 443).send(wire.tls_hello("a.example") + b"\x17\x03\x03\x00\x20" + bytes(32))
        self.reload()
        watch.stop(3)
        self.assertCountEqual(self.told("gap", "run_uuid", "kind", "count"),
                              self.rows("select uuid, kind, count from gaps join runs on id = run_id"))
        self.assertEqual(set(self.told("gap", "kind")), {("sensor-died",), ("not-watched",), ("undecrypted",)})

    def test_it_survives_each_kind_of_log_rotation(self):
        watch = self.host.watch("--feed", self.feed)
        rotations = ("true", "mv feed.jsonl old.jsonl", "rm feed.jsonl", ": >feed.jsonl",
                     "mv feed.jsonl old.jsonl; touch feed.jsonl; chown 12345 feed.jsonl . || true")
        for port, script in enumerate(rotations, 7000):
            self.host.sh(f"{script}; {udp(OTHER4, port)}")
            wait_for(lambda: self.told("finding", "remote_port") == [(port,)], f"a finding after: {script}")
        self.assertNotIn("warning", watch.stop(1))

    def test_lines_wait_while_the_file_cannot_be_opened(self):
        (self.dir / "logs").mkdir()
        self.feed = self.dir / "logs/feed.jsonl"
        watch = self.host.watch("--feed", self.feed, "--heartbeat", "0.1s")
        self.host.sh(f"mv logs away; {udp(OTHER4)}")
        wait_for(lambda: "the feed waits" in watch.output(), "the warning")
        (self.dir / "logs").mkdir()
        wait_for(lambda: self.told("finding"), "the finding")

    def test_a_bad_file_is_refused_at_the_start(self):
        self.feed.symlink_to("elsewhere")
        for path, cause in (self.feed, "symbolic link"), ("missing/feed", "No such file"), (".", "directory"):
            self.assertIn(cause, self.host.sensor("watch", "--feed", path, status=2).stderr)
        self.assertEqual(self.results(), [])

    def test_a_reader_that_stalls_loses_lines_and_is_told_so_while_capture_goes_on(self):
        count = 40000
        self.far.sh(f"ip addr del {OTHER4}/24 dev eth0")
        self.host.sh(f"ip neigh add {OTHER4} lladdr 02:00:00:00:00:66 dev eth0")
        os.mkfifo(self.dir / "pipe")
        watch = self.host.watch("--feed", "pipe")
        stalled = os.open(self.dir / "pipe", os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, stalled)
        self.host.sh(scan(count))
        self.reload()
        self.assertEqual(self.rows("select count(*), dropped from leaks, runs r where r.id = 1"), [(count, 0)])
        with self.feed.open("w") as out:
            reader = self.host.start("cat", "pipe", stdout=out)
        wait_for(lambda: "feed-overflow" in self.feed.read_text(), "word of the loss")
        self.assertIn("did not take every line", watch.stop(1))
        reader.wait(PATIENCE)
        lost = sum(lost for lost, in self.told("gap", "count"))
        self.assertLess(0, lost)
        self.assertIn(len(self.told("finding")) + lost - count, range(10))

    def test_nor_does_standard_output_or_a_pipe_without_a_reader_stall_it(self):
        os.mkfifo(self.dir / "pipe")
        watch = self.host.start(SENSOR, "watch", "--json", "--feed", "pipe", "--allow", "allowed.txt",
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.assertIn("ready\n", iter(watch.stdout.readline, ""))
        self.host.sh(scan(1000))
        self.reload()
        self.write("allowed.txt", "tcp nonsense:99999\n")
        self.reload(status=2)
        watch.terminate()
        printed = [json.loads(line) for line in watch.stdout if not line.startswith("egress-sensor: ")]
        self.assertEqual(len({line["remote_port"] for line in printed if line["type"] == "finding"}), 1000)
        self.assertEqual(watch.wait(PATIENCE), 1)
