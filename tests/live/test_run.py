"""How `run` treats its command: streams, status, children, signals, terminal and privilege."""
import json
import os
import pty
import pwd
import select
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.live.lab import OTHER4, PATIENCE, wait_for
from tests.live.traffic import TrafficTest, await_file, udp
from tests.support.harness import SENSOR

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
CAP_KILL = 1 << 5


def status_fields(text):
    return {name: value.strip() for name, value in (line.split(":", 1) for line in text.splitlines())}


class Command(TrafficTest):
    def start(self, script, **options):
        process = self.host.start(SENSOR, "run", "--", "sh", "-c", script, stderr=subprocess.DEVNULL, **options)
        self.wait_for_file("started")
        return process

    def test_streams_and_status(self):
        done = self.host.sensor("run", "--", "sh", "-c", "cat; echo 'to err' >&2; exit 7", input="it's data")
        self.assertEqual(done.stdout, "it's data")
        self.assertIn("to err\n", done.stderr)
        self.assertEqual(self.rows("select command, command_status, result from runs"),
                         [("sh -c 'cat; echo '\\''to err'\\'' >&2; exit 7'", 7, "clean")])
        self.assertEqual(json.loads(self.host.sensor("run", "--json", "--", "true").stdout)["result"], "clean")

    def test_the_json_summary_is_the_last_line(self):
        output, summary = self.host.sensor("run", "--json", "--", "printf", "no end").stdout.splitlines()
        self.assertEqual((output, json.loads(summary)["type"]), ("no end", "summary"))

    def test_a_command_that_cannot_start_leaves_no_run(self):
        for command, cause in ("no-such-program", "not found"), ("./allowed.txt", "denied"), ("/", "directory"):
            self.assertIn(cause, self.host.sensor("run", "--", command, status=2).stderr)
        self.assertEqual(self.value("select count(*) from runs"), 0)

    def test_first_and_last_packet(self):
        self.write("secret", "secret")
        for _ in range(5):
            self.host.sensor("run", "--", "socat", "-u", "./secret", f"UDP:{OTHER4}:7000", status=1)
            self.assertEqual(self.leaks("payload_out"), [(6,)])

    def test_a_background_child_is_waited_for(self):
        self.observe(f"setsid -f sh -c 'sleep 0.2; {udp(OTHER4)}'", status=1)

    def test_a_child_that_outlives_the_wait_is_a_gap_and_lives_on(self):
        self.observe(f"setsid -f sh -c '{await_file('go')}; touch alive' >/dev/null 2>&1", status=3)
        self.assertEqual(self.gaps(), {"background-children": 1})
        self.write("go", "")
        self.wait_for_file("alive")

    def test_a_child_that_the_sensor_was_started_with_is_not_the_commands(self):
        self.host.run("sh", "-c", 'sleep 600 >/dev/null 2>&1 & exec "$0" run -- true', SENSOR)

    def test_a_full_disk_leaves_the_command_alone(self):
        self.host.sh("mkdir small; mount -t tmpfs -o size=2M none small")
        script = (f"cat /dev/zero >small/filler 2>&1; until grep -q unobserved said; do {udp(OTHER4)}; sleep 0.05; "
                  "done; touch finished")
        self.host.run("sh", "-c", 'exec "$@" 2>said', "sh", SENSOR, "run", "--db", "small/egress.db", "--",
                      "sh", "-c", script, status=2)
        self.assertIn("full", (self.dir / "said").read_text())
        self.assertTrue((self.dir / "finished").exists())

    def test_signals_and_descriptors_are_as_without_the_sensor(self):
        for probe in ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"], ["ls", "/proc/self/fd"]:
            outer = ["sh", "-c", 'exec 7</dev/null; trap "" HUP; exec "$@"', "sh"]
            self.assertEqual(self.host.run(*outer, SENSOR, "run", "--", *probe).stdout,
                             self.host.run(*outer, *probe).stdout)

    def test_termination_is_passed_on(self):
        process = self.start(f"trap '{udp(OTHER4)}; exit 9' TERM; touch started; {await_file('never')}")
        process.terminate()
        self.assertEqual(process.wait(PATIENCE), 1)
        self.assertEqual(self.latest("command_status"), 9)

    def test_a_second_termination_ends_the_run(self):
        process = self.start(f"trap 'touch asked' TERM; touch started; {await_file('never')}")
        process.terminate()
        self.wait_for_file("asked")
        process.terminate()
        self.assertEqual(process.wait(PATIENCE), 3)
        self.assertIsNone(self.latest("command_status"))

    def test_killing_the_sensor_leaves_the_command_alone(self):
        process = self.start(f"touch started; {await_file('go')}; {udp(OTHER4)}; touch sent")
        process.kill()
        process.wait()
        wait_for(lambda: self.sensor("leaks", status=None) and "sensor-died" in self.gaps(), "the dead run's gap")
        self.write("go", "")
        self.wait_for_file("sent")
        self.assertEqual([row.data for row in wait_for(self.received, "the datagram")], [b"secret"])


class Terminal(TrafficTest):
    def start(self, *words):
        self.screen = ""
        self.keyboard, inner = pty.openpty()
        self.addCleanup(os.close, self.keyboard)
        take = "import fcntl as f, os, sys, termios; f.ioctl(0, termios.TIOCSCTTY); os.execv(sys.argv[1], sys.argv[1:])"
        process = self.host.start(sys.executable, "-c", take, SENSOR, *words, stdin=inner, stdout=inner, stderr=inner,
                                  env={**os.environ, "TERM": "xterm"})
        os.close(inner)
        return process

    def shows(self, text):
        with suppress(OSError):
            while select.select([self.keyboard], [], [], 0)[0]:
                self.screen += os.read(self.keyboard, 4096).decode()
        return text in self.screen

    def type(self, keys, then):
        os.write(self.keyboard, keys.encode())
        wait_for(lambda: self.shows(then), f"{then!r} on the screen")

    def test_an_interactive_command_keeps_its_screen_and_keys(self):
        self.need("pgrep")
        process = self.start("run", "--", "sh", "-c", f"trap 'echo caught' INT; {udp(OTHER4)}; echo asking; "
                             "until read name </dev/tty; do :; done; echo hello $name; exec sleep 600")
        self.type("", then="asking")
        wait_for(self.leaks, "the leak")
        self.type("\x03", then="caught")
        self.type("you\n", then="hello you")
        self.assertFalse(self.shows(OTHER4))
        self.assertEqual(self.screen.count("caught"), 1)
        wait_for(lambda: "sleep" in self.host.run("pgrep", "-l", "-P", process.pid).stdout, "the sleep")
        self.type("\x03", then=OTHER4)
        self.assertEqual(process.wait(PATIENCE), 1)
        self.assertEqual(self.latest("command_status"), 128 + signal.SIGINT)

    def test_the_status_line(self):
        process = self.start("watch")
        self.type("", then="leaks 0")
        self.host.sh(udp(OTHER4))
        self.type("", then="leaks 1")
        self.type("\x03", then="Run 1")
        self.assertEqual(process.wait(PATIENCE), 1)


class Privilege(TrafficTest):
    def setUp(self):
        super().setUp()
        self.need_root("it changes user")
        self.need("setpriv")
        self.dir.chmod(0o755)

    def test_the_sudo_user_is_the_default(self):
        nobody = pwd.getpwuid(65534)
        sudo = ["env", "SUDO_UID=65534", "SUDO_GID=65534", "SUDO_USER=nobody", "HOME=/root", "KEPT=yes", SENSOR, "run"]
        probe = ["--", "sh", "-c", "echo $(id -u) $(id -G) $HOME $USER $KEPT $SUDO_USER"]
        done = self.host.run(*sudo, *probe)
        self.assertEqual(done.stdout, f"65534 {nobody.pw_gid} {nobody.pw_dir} {nobody.pw_name} yes\n")
        self.assertNotIn("evidence", done.stderr)
        done = self.host.run(*sudo, "--user", "root", *probe)
        self.assertRegex(done.stdout, "^0 ")
        self.assertIn("could write to egress.db", done.stderr)
        self.assertIn("no user 'nobdy'", self.host.run(*sudo, "--user", "nobdy", *probe, status=2).stderr)

    def test_a_sudo_user_whom_the_user_namespace_lacks(self):
        program = shutil.copy(SENSOR, self.dir / "sensor")
        os.chown(self.dir, 65534, 65534)
        if self.host.run(*AS_NOBODY, "unshare", "-Urn", "true", status=None).returncode != 0:
            self.skipTest("ordinary users cannot make namespaces")
        words = ["unshare", "-Urn", "env", "SUDO_UID=1234", program, "run", "--db", "own.db", "--", "id", "-u"]
        self.assertEqual(self.host.run(*AS_NOBODY, *words).stdout, "0\n")
        for path in self.dir.glob("own.db*"):
            path.unlink()
        os.chown(self.dir, 0, 0)
        self.assertIn("changing to user 1234", self.host.run(*words, status=2).stderr)

    def test_a_folder_that_the_command_can_write(self):
        os.chown(self.dir, 65534, 65534)
        self.assertIn("could write", self.observe("true", "--user", "65534", status=0).stderr)
        self.assertIn("could write", self.latest("coverage"))

    def test_a_users_own_database_in_a_private_folder(self):
        for path in self.dir, *self.dir.glob("egress.db*"):
            os.chown(path, 65534, 65534)
        self.dir.chmod(0o700)
        self.observe(udp(OTHER4), "--user", "65534", "--keep-all", "all.pcapng", status=1)
        program = shutil.copy(SENSOR, self.dir / "sensor")
        self.host.run(*AS_NOBODY, program, "allow", "add", OTHER4)
        self.host.run(*AS_NOBODY, program, "classify", "--run", "1")

    def test_no_thread_keeps_its_privilege(self):
        watch = self.host.watch()
        for task in Path(f"/proc/{watch.process.pid}/task").iterdir():
            fields = status_fields((task / "status").read_text())
            self.assertEqual((int(fields["CapPrm"], 16), fields["NoNewPrivs"]), (0, "1"))
        watch.stop()
        done = self.observe("cat /proc/$PPID/status", "--user", "65534", status=0)
        self.assertEqual(int(status_fields(done.stdout)["CapPrm"], 16), CAP_KILL)

    def test_capabilities_in_place_of_root(self):
        program = shutil.copy(SENSOR, self.dir / "sensor")
        os.chown(self.dir, 65534, 65534)
        words = [program, "run", "--db", "my own.db", "--", "cat", "/proc/self/status"]
        refusal = self.host.run(*AS_NOBODY, *words, status=2).stderr
        self.assertIn(f"sudo {program} run --db 'my own.db' -- cat /proc/self/status\n", refusal)
        self.assertIn(f"sudo setcap cap_net_raw,cap_net_admin=ep {program}\n", refusal)
        self.assertFalse((self.dir / "my own.db").exists())
        granted = [f"--{kind}-caps=+net_raw,+net_admin" for kind in ("inh", "ambient")]
        done = self.host.run(*AS_NOBODY, *granted, *words[:2], "--allow", "allowed.txt", *words[2:])
        fields = status_fields(done.stdout)
        self.assertEqual([int(fields[name], 16) for name in ("CapPrm", "CapInh", "CapAmb")], [0, 0, 0])
