"""Faults of the database file: nothing committed is lost, and no run ends wrongly clean."""
import os
import resource
import sqlite3
import subprocess
import time
from contextlib import closing

from tests.support import wire
from tests.support.harness import SENSOR, SensorTest

READ = ["read", "--local", wire.HOST]


def scan(count):
    """A capture of so many leaking flows, a second apart so that the older ones end while it is read."""
    packet = wire.cooked(wire.udp(wire.HOST, 5000, wire.OUTSIDE, 0, b"secret" * 20), True)
    return wire.pcap([(wire.START + port * wire.SECOND, packet[:42] + port.to_bytes(2, "big") + packet[44:])
                      for port in range(1, count + 1)], wire.SLL2)


class StoreTest(SensorTest):
    def setUp(self):
        super().setUp()
        self.write("one.pcap", scan(1))
        self.sensor(*READ, "one.pcap", status=1)

    def start(self, *words, stderr=subprocess.DEVNULL):
        child = subprocess.Popen([SENSOR, *READ, *words], cwd=self.dir, stdout=subprocess.DEVNULL, stderr=stderr)
        self.addCleanup(child.wait)
        self.addCleanup(child.kill)
        return child

    def check_dead_run(self, db=None):
        """The first run is whole, and the next command gives the second its gap."""
        self.sensor("leaks", "--run", 1, "--db", db or self.db)
        self.assertEqual(self.value("PRAGMA integrity_check", db=db), "ok")
        self.assertEqual(self.rows("SELECT remote_port FROM leaks WHERE run_id = 1", db=db), [(1,)])
        self.assertEqual(self.rows("SELECT DISTINCT run_id FROM gaps", db=db), [(2,)])
        self.assertIn(self.value("SELECT result FROM runs WHERE id = 2", db=db), ("leaks", "inconclusive"))


class Refusals(StoreTest):
    def refused(self, pattern, commands=([*READ, "one.pcap"], ["leaks"], ["allow", "add", wire.SERVER])):
        before = self.db.read_bytes()
        for command in commands:
            self.assertRegex(self.sensor(*command, status=2).stderr, f"egress.db: .*{pattern}")
        self.assertEqual(self.db.read_bytes(), before)

    def test_a_read_only_database_can_still_be_queried(self):
        self.db.chmod(0o444)
        self.refused("read-only", [[*READ, "one.pcap"], ["allow", "add", wire.SERVER]])
        self.assertIn(wire.OUTSIDE, self.sensor("leaks").stdout)

    def test_a_corrupt_database(self):
        whole = self.db.read_bytes()
        for damaged in (b"not a database\n" * 500, whole[:100] + b"\xee" * (len(whole) - 100), whole[:5000]):
            for side_file in self.dir.glob("egress.db-*"):
                side_file.unlink()
            self.write("egress.db", damaged)
            self.refused("corrupt")

    def test_another_programs_database(self):
        for old in self.dir.glob("egress.db*"):
            old.unlink()
        self.rows("CREATE TABLE recipes (name)")
        self.refused("not written by egress-sensor")

    def test_a_newer_database(self):
        self.rows("PRAGMA user_version = 99")
        self.refused("newer.*99")

    def test_a_planted_link_is_not_followed(self):
        empty = self.write("empty", "")
        for target in (empty, self.dir / "missing", self.db):
            (self.dir / "link.db").symlink_to(target)
            self.assertIn("symbolic link", self.sensor(*READ, "one.pcap", "--db", "link.db", status=2).stderr)
            (self.dir / "link.db").unlink()
        for suffix in ("-wal", "-shm", "-journal"):
            (self.dir / f"new{suffix}.db{suffix}").symlink_to(empty)
            self.assertIn(self.sensor(*READ, "one.pcap", "--db", f"new{suffix}.db", status=None).returncode, (1, 2))
        self.assertEqual(empty.read_bytes(), b"")
        self.assertFalse((self.dir / "missing").exists())
        self.assertEqual(self.value("SELECT count(*) FROM runs"), 1)

    def test_no_one_else_may_write_a_new_database(self):
        self.sensor(*READ, "one.pcap", "--db", "new.db", status=1, umask=0)
        self.assertEqual({path.stat().st_mode & 0o022 for path in self.dir.glob("new.db*")}, {0})

    def test_the_sudo_users_group_may_read_what_root_makes(self):
        group = 65534
        try:
            os.chown(self.write("probe", ""), 0, group)
        except OSError:
            self.skipTest("only root can give a file to another group")
        self.sensor(*READ, "one.pcap", "--db", "new.db", "--keep-all", "all.pcapng", status=1, umask=0o077,
                    env={**os.environ, "SUDO_GID": str(group)})
        for name in ("new.db", "all.pcapng"):
            info = (self.dir / name).stat()
            self.assertEqual((info.st_gid, info.st_mode & 0o777), (group, 0o640), name)


class Interruptions(StoreTest):
    def test_a_file_size_limit(self):
        self.write("scan.pcap", scan(20_000))
        done = self.sensor(*READ, "scan.pcap", status=2,
                           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)))
        self.assertIn("egress.db", done.stderr)
        self.check_dead_run()

    def test_a_full_disk(self):
        private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
        mount = "mount -t tmpfs -o size=1m none small"
        (self.dir / "small").mkdir()
        if subprocess.run([*private, mount], cwd=self.dir, capture_output=True).returncode != 0:
            self.skipTest("a private mount namespace cannot be had here")
        self.write("scan.pcap", scan(20_000))
        script = f'{mount} && cp egress.db small && "$@" --db small/egress.db; code=$?; cp -r small kept; exit $code'
        done = subprocess.run([*private, script, "sh", SENSOR, *READ, "scan.pcap"], cwd=self.dir, capture_output=True,
                              text=True)
        self.assertEqual(done.returncode, 2, done.stderr)
        self.assertRegex(done.stderr, "egress.db: .*(full|No space)")
        self.check_dead_run(self.dir / "kept/egress.db")

    def kill_after(self, flows):
        """Kills a second run once it has committed so many leaks, and says whether that cut it short."""
        for old in self.dir.glob("egress.db*"):
            old.unlink()
        self.sensor(*READ, "one.pcap", status=1)
        child, committed = self.start("scan.pcap"), -1
        while committed < flows and child.poll() is None:
            committed = self.value("SELECT coalesce((SELECT (SELECT count(*) FROM leaks WHERE run_id = 2)"
                                   " FROM runs WHERE id = 2), -1)")
        child.kill()
        child.wait()
        self.assertGreaterEqual(self.value("SELECT count(*) FROM leaks WHERE run_id = 2"), committed)
        return self.value("SELECT result FROM runs WHERE id = 2") == "running"

    def test_kill_9(self):
        self.write("scan.pcap", scan(60_000))
        for flows in (0, 1):
            self.assertTrue(any(self.kill_after(flows) for _ in range(30)), "every run ended before the kill")
            self.check_dead_run()
            self.sensor(*READ, "one.pcap", status=1)


class Company(StoreTest):
    def test_a_reader_in_a_long_transaction_holds_nothing_up(self):
        self.write("scan.pcap", scan(20_000))
        with closing(sqlite3.connect(self.db, isolation_level=None)) as reader:
            reader.execute("BEGIN")
            self.assertEqual(reader.execute("SELECT count(*) FROM leaks").fetchall(), [(1,)])
            self.sensor(*READ, "scan.pcap", status=1)
            self.assertEqual(reader.execute("SELECT count(*) FROM leaks").fetchall(), [(1,)])
            self.assertEqual(self.value("SELECT count(*) FROM leaks"), 20_001)

    def test_a_writer_that_never_lets_go(self):
        """One sensor meets the lock in mid-run, where a full pipe has held it, and one at its start."""
        self.write("scan.pcap", scan(20_000))
        os.mkfifo(self.dir / "all.pcapng")
        with closing(sqlite3.connect(self.db, isolation_level=None, timeout=120)) as other:
            with open(os.open(self.dir / "all.pcapng", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
                os.set_blocking(pipe.fileno(), True)
                early = self.start("scan.pcap", "--keep-all", "all.pcapng", stderr=subprocess.PIPE)
                while self.value("SELECT count(*) FROM runs") < 2 and early.poll() is None:
                    time.sleep(0.01)
                other.execute("BEGIN IMMEDIATE")
                late = self.start("one.pcap", stderr=subprocess.PIPE)
                self.assertIn(wire.OUTSIDE, self.sensor("leaks", "--run", 1).stdout)
                pipe.read()
            for child in (early, late):
                said = child.communicate(timeout=300)[1].decode()
                self.assertEqual(child.returncode, 2, said)
                self.assertRegex(said, "egress.db: .*another program holds a write transaction")
        self.check_dead_run()
        self.assertEqual(self.value("SELECT count(*) FROM runs"), 2)

    def test_several_sensors_make_and_fill_one_database(self):
        for old in self.dir.glob("egress.db*"):
            old.unlink()
        self.write("scan.pcap", scan(10_000))
        children = [self.start("scan.pcap") for _ in range(3)]
        self.assertEqual([child.wait(120) for child in children], [1] * 3)
        self.assertEqual(self.rows("SELECT result, frames_out, count(DISTINCT remote_port) FROM runs"
                                   " JOIN leaks ON run_id = runs.id GROUP BY run_id"), [("leaks", 10_000, 10_000)] * 3)
        self.assertEqual(self.rows("SELECT * FROM gaps"), [])
