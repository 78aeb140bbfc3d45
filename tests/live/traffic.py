"""What the tests of live capture share: a table, shell lines that send, and ways to read the result."""
import shlex
import sys

from tests.live.lab import ALLOWED4, ALLOWED6, LabTest, bracketed, wait_for

TABLE = f"housekeeping\n{ALLOWED4}\n{ALLOWED6}\n"


def udp(address, port=7000, text="secret"):
    return f"printf {text} | socat -u - UDP:{bracketed(address)}:{port}"


def python(code):
    return shlex.join([sys.executable, "-Bc", f"from socket import *\n{code}"])


def await_file(name):
    return f"until [ -e {name} ]; do sleep 0.02; done"


class TrafficTest(LabTest):
    """A lab whose stored table allows housekeeping and the ALLOWED addresses."""

    def setUp(self):
        super().setUp()
        self.need("socat")
        self.sensor("allow", "import", self.write("allowed.txt", TABLE))

    def observe(self, script, *options, status):
        """Runs a shell script on the host under `run`, and checks that the script succeeded."""
        done = self.host.sensor("run", *options, "--", "sh", "-ec", script, status=status)
        self.assertEqual(self.latest("command_status"), 0, done.stderr)
        return done

    def latest(self, column):
        return self.value(f"select {column} from runs order by id desc limit 1")

    def leaks(self, columns="remote_addr, remote_port"):
        return sorted(self.rows(f"select {columns} from leaks where run_id = ?", self.latest("id")), key=str)

    def gaps(self):
        return dict(self.rows("select kind, sum(count) from gaps where run_id = ? group by 1", self.latest("id")))

    def wait_for_file(self, name):
        wait_for((self.dir / name).exists, name)
