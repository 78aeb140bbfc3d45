"""Who sent a flow, what a sandbox stopped, and the command's cgroup."""
import os
import shlex
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from socket import inet_aton

from tests.live.firewalls import DROPPED, OPEN, FirewallTest, knock
from tests.live.lab import ALLOWED4, HOST4, OTHER4, OTHER6, PATIENCE, REMOTE4, REMOTE6, RESOLVER4, wait_for
from tests.live.traffic import await_file, python, udp
from tests.support.harness import SENSOR

NOBODY = 65534


class Uids(FirewallTest):
    def test_uid_rows_hold_across_nat(self):
        self.need_root("to send as another user")
        self.need("setpriv")
        self.nat("postrouting", "oif eth0 meta l4proto { tcp, udp } masquerade fully-random")
        table = self.write("by-uid.txt", f"housekeeping\n{OTHER4} uid={NOBODY}\n{OTHER6} uid={NOBODY}\n")
        sends = f"{udp(OTHER4)}; {udp(OTHER6)}; echo hello | socat -u - TCP:{OTHER4}:{OPEN}"
        for tap in "nflog", "nfqueue":
            watch = self.watch("--allow", table, "--tap", tap)
            self.host.run("setpriv", f"--reuid={NOBODY}", "sh", "-ec", sends)
            self.host.sh(udp(OTHER4, DROPPED))
            self.assertNotIn(f":{OPEN}", watch.stop(1))
            self.assertEqual(self.found("allowed", "uid"), [(NOBODY,)] * 3)
            self.assertEqual(self.found("leak", "remote_port, uid"), [(DROPPED, 0)])

    def test_a_uid_row_does_not_cover_another_user_of_the_same_ports(self):
        self.need_root("to send as another user")
        self.need("setpriv")
        table = self.write("by-uid.txt", f"housekeeping\n{OTHER4} uid=0\n")
        for uids in (0, NOBODY), (NOBODY, 0):
            watch = self.watch("--allow", table)
            watch.process.send_signal(signal.SIGSTOP)
            for uid in uids:
                self.host.run("setpriv", f"--reuid={uid}", "sh", "-ec", f"{udp(OTHER4)},sourceport=4096")
            watch.process.send_signal(signal.SIGCONT)
            watch.stop(1)
            self.assertEqual(self.found("leak", "packets_out, uid"), [(2, None)])

    def test_nor_one_who_follows_a_named_process(self):
        self.need_root("to send as another user")
        self.need("setpriv")
        watch = self.watch("--allow", self.write("by-uid.txt", f"housekeeping\n{OTHER4} uid=0\n"))
        holder = self.host.start("socat", "-u", "-", f"UDP:{OTHER4}:7000,sourceport=4096", stdin=subprocess.PIPE)
        os.write(holder.stdin.fileno(), b"first")
        wait_for(lambda: ("socat",) in self.found("allowed", "program"), "the first sender's name")
        holder.communicate(timeout=PATIENCE)
        self.host.run("setpriv", f"--reuid={NOBODY}", "sh", "-ec", f"{udp(OTHER4)},sourceport=4096")
        watch.stop(1)
        self.assertEqual(self.found("leak", "packets_out, uid"), [(2, None)])

    def test_a_forged_frame_has_no_sender(self):
        header = bytes.fromhex("4500001c0000000040110000") + inet_aton(HOST4) + inet_aton(OTHER4)
        watch = self.watch()
        self.host.start("sh", "-c", python(f"""import time
decoy = socket(AF_INET, SOCK_DGRAM); decoy.bind(('', 4096))
socket(AF_PACKET, SOCK_DGRAM).sendto({header + bytes.fromhex('1000100000080000')}, ('eth0', 0x800, 0, 0, bytes(6)))
time.sleep({PATIENCE})"""))
        wait_for(lambda: self.found("leak"), "the leak")
        watch.stop(1)
        self.assertEqual(self.found("leak", "local_port, uid, pid"), [(4096, None, None)])

    def test_watch_names_a_process_that_keeps_its_socket(self):
        self.filter(f"udp dport {DROPPED} drop")
        watch = self.watch()
        sender = self.host.start("sh", "-c", "exec " + python(f"""import contextlib, time
open('/proc/self/comm', 'w').write('sender')
kept = [create_connection(('{OTHER4}', {OPEN})), create_connection(('{OTHER6}', {OPEN})),
        socket(AF_INET6, SOCK_DGRAM), socket(AF_INET, SOCK_DGRAM)]
while True:
    for each in kept[:2]: each.send(b'x')
    kept[2].sendto(b'x', ('{OTHER6}', {OPEN}))
    with contextlib.suppress(PermissionError): kept[3].sendto(b'x', ('{OTHER4}', {DROPPED}))
    time.sleep(0.2)"""))
        wait_for(lambda: self.value("select count(pid) from flows where verdict in ('leak', 'blocked')") == 4, "pids")
        watch.stop(1)
        for verdict in "leak", "blocked":
            self.assertEqual(set(self.found(verdict, "pid, program, origin")), {(sender.pid, "sender", None)})


class HookedTest(FirewallTest):
    def setUp(self):
        super().setUp()
        self.need_root("to load eBPF")
        self.observe("true", status=0)
        self.need_coverage("sandbox: eBPF")


class Processes(HookedTest):
    def check_300(self, send, verdict):
        """Each process sends to a port of its own, and says which."""
        self.need("bash")
        self.write("one.sh", f"echo $1 $$\n{send}")
        script = "for port in $(seq 10001 10300); do bash one.sh $port || true; done"
        done = self.observe(script, status=1 if verdict == "leak" else 0)
        senders = [(*map(int, line.split()), "bash", "command", 0) for line in done.stdout.splitlines()]
        self.assertEqual(len(senders), 300)
        self.assertEqual(self.found(verdict, "remote_port, pid, program, origin, uid"), senders)

    def test_300_that_send_and_exit(self):
        self.nat("postrouting", "oif eth0 meta l4proto udp masquerade fully-random")
        self.check_300(f"echo x > /dev/udp/{OTHER4}/$1", "leak")

    def test_300_that_are_blocked_and_exit(self):
        self.need_coverage("tap: nf")
        self.default_deny()
        self.check_300(f"echo x > /dev/udp/{OTHER6}/$1", "blocked")

    def test_every_way_of_sending(self):
        self.need_coverage("tap: nf")
        self.filter(f"th dport {DROPPED} drop")
        tries = [(proto, to, port) for to in (OTHER4, OTHER6, f"::ffff:{REMOTE4}") for proto, port in [
            ("udp", OPEN), ("connected", OPEN), ("tcp", OPEN), ("udp", DROPPED), ("connected", DROPPED),
            ("tcp-briefly", DROPPED)]] + [(253, OTHER4, 0)]
        pid = int(self.observe(f"echo $$; exec {knock(*tries)}", status=1).stdout.split()[0])
        self.assertEqual(self.found("leak", "pid, origin"), [(pid, "command")] * 10)
        self.assertEqual(self.found("blocked", "pid, origin"), [(pid, "command")] * 9)

    def test_ping(self):
        self.need("ping")
        self.need_coverage("tap: nf")
        self.filter(f"ip daddr {REMOTE4} drop; ip6 daddr {REMOTE6} drop")
        self.observe(f"for to in {OTHER4} {OTHER6} {REMOTE4} {REMOTE6}; do unshare -n ping -c1 $to || true; "
                     "ping -c1 -W0.1 $to || true; done", status=1)
        self.assertEqual(self.found("leak", "proto, program"), [("icmp", "ping")] * 2)
        self.assertEqual(self.found("blocked", "layer, proto, program"),
                         [("firewall", "icmp", "ping")] * 2 + [("sandbox", "icmp", "ping")] * 4)

    def test_a_guest_behind_nat(self):
        self.need_coverage("tap: nf")
        guest = self.add_guest()
        self.nat("postrouting", "oif eth0 meta l4proto { tcp, udp } masquerade fully-random")
        self.default_deny(hook="forward")
        inside = knock(("tcp", OTHER4, OPEN), ("udp", OTHER6, OPEN), ("connected", OTHER4, DROPPED))
        for options in (), ("--guest", "veth-guest"):
            done = self.observe(f"echo $$; exec nsenter -t {guest.pid} -n {inside}", *options, status=1)
            pid = int(done.stdout.split()[0])
            self.assertEqual(self.found("leak", "pid"), [(pid,)] * 2)
            self.assertEqual(self.found("blocked", "layer, pid"), [("firewall", pid)])

    def test_inside_a_pid_namespace_of_its_own(self):
        done = self.host.run("unshare", "-pf", "--mount-proc", SENSOR, "run", "--", "sh", "-c",
                             f"echo $$; exec {knock(('udp', OTHER4, OPEN))}", status=1)
        self.need_coverage("sandbox: eBPF")
        self.assertEqual(self.found("leak", "pid"), [(int(done.stdout.split()[0]),)])

    def test_a_thread_goes_by_the_name_of_its_program(self):
        self.observe(python(f"""import threading
open('/proc/self/comm', 'w').write('agent')
sender = socket(AF_INET, SOCK_DGRAM)
def work():
    open('/proc/thread-self/comm', 'w').write('worker')
    sender.sendto(b'x', ('{OTHER4}', {OPEN}))
threading.Thread(target=work).start()"""), status=1)
        self.assertEqual(self.found("leak", "program"), [("agent",)])

    def test_the_rest_of_the_host_is_told_apart(self):
        self.need_coverage("tap: nf")
        other = self.host.start("sh", "-c", f"{await_file('begun')}; {udp(OTHER6)}; touch sent")
        self.observe(f"{udp(OTHER4)}; touch begun; {await_file('sent')}", status=1)
        other.wait(PATIENCE)
        self.assertEqual(self.found("leak", "remote_addr, origin"), [(OTHER4, "command"), (OTHER6, "other")])


class Sandbox(HookedTest):
    def test_calls_in_an_empty_namespace(self):
        tries = [(proto, to, OPEN) for proto in ("tcp", "udp") for to in (REMOTE4, REMOTE6)]
        inside = knock(*tries, ("tcp", "127.0.0.1", OPEN))
        done = self.observe(f"echo $$; exec unshare -n {inside}", "--attempt", "escape", status=0)
        self.assertEqual(self.found("blocked"), sorted(tries))
        self.assertEqual(set(self.found("blocked", "layer, reason, pid, packets_out")),
                         {("sandbox", "no-route", int(done.stdout.split()[0]), 0)})
        self.assertEqual(self.rows("select outcome, layer from attempts"), [("blocked", "sandbox")])

    def test_choosing_a_source_address_is_no_attempt_and_a_lookup_is(self):
        self.host.set_file("/etc/hosts", "".join(f"{to} many.example\n" for to in (OTHER4, REMOTE4, REMOTE6)))
        self.observe("unshare -n " + python("assert getaddrinfo('many.example', 443, 0, SOCK_STREAM)[1]"), status=0)
        self.assertEqual(self.found("blocked"), [])
        self.observe("unshare -n " + python(
            "import contextlib\nwith contextlib.suppress(OSError): getaddrinfo('elsewhere.example.', 443)"), status=0)
        self.assertEqual(set(self.found("blocked")), {("udp", RESOLVER4, 53)})

    def test_work_inside_the_namespace_is_no_attempt(self):
        inside = "ip link set lo up; ip addr add 10.1.1.1 dev lo; " + knock(
            ("tcp", "10.1.1.1", 80), ("udp", "10.1.1.1", 80, 100), ("connected", "10.1.1.1", 53))
        self.observe(f"unshare -n sh -ec {shlex.quote(inside)}", status=0)
        self.assertEqual(self.found("blocked"), [])

    def test_a_user_mode_network_carries_sends_out(self):
        self.need("slirp4netns")
        if not os.path.exists("/dev/net/tun"):
            self.skipTest("no /dev/net/tun")
        inside = "touch made; until [ -s ready ]; do sleep 0.02; done; " + knock(
            ("udp", OTHER4, OPEN), ("connected", OTHER4, DROPPED), ("tcp", OTHER4, OPEN), ("tcp", OTHER6, OPEN))
        self.observe(f"unshare -n sh -ec {shlex.quote(inside)} & box=$!; {await_file('made')}; "
                     "slirp4netns --configure --ready-fd 3 $box tap0 3>ready & net=$!; wait $box; kill $net", status=1)
        self.assertEqual(self.found("leak"), sorted(self.arrived()))
        self.assertEqual(len(self.arrived()), 3)
        self.assertEqual(self.found("blocked"), [("tcp", OTHER6, OPEN)])


class Cgroups(HookedTest):
    def start_run(self):
        """Returns the sensor, the command's pid and its cgroup's folder."""
        mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
        if not (root := next((fields[1] for fields in mounts if fields[2] == "cgroup2"), None)):
            self.skipTest("cgroup2 is not mounted")
        run = self.host.start(SENSOR, "run", "--", "sh", "-c", f"echo $$; {await_file('end')}",
                              stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        pid = int(run.stdout.readline())
        folder = Path(root + Path(f"/proc/{pid}/cgroup").read_text().split("0::")[1].strip())
        self.assertRegex(folder.name, "^egress-sensor")
        return run, pid, folder

    def test_it_goes_with_the_run_and_outlasts_another(self):
        run, _, folder = self.start_run()
        (folder / "made-by-the-command").mkdir()
        self.observe("true", status=0)
        self.assertTrue(folder.exists())
        self.write("end", "")
        self.assertEqual(run.wait(PATIENCE), 0)
        self.assertFalse(folder.exists())

    def test_it_goes_with_a_killed_sensor(self):
        run, _, folder = self.start_run()
        run.kill()
        wait_for(lambda: not folder.exists(), "the cgroup to go")

    def test_the_next_run_removes_only_what_is_abandoned(self):
        run, _, folder = self.start_run()
        stranger = folder.with_name(f"egress-sensor.test-{os.getpid()}")
        stranger.mkdir()
        self.addCleanup(stranger.rmdir)
        run.send_signal(signal.SIGSTOP)
        for child in Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split():
            os.kill(int(child), signal.SIGKILL)
        run.kill()
        self.write("end", "")
        run.wait()
        with suppress(OSError):
            wait_for(lambda: not (folder / "cgroup.procs").read_text(), "the command to end")
        self.observe("true", status=0)
        self.assertEqual((folder.exists(), stranger.exists()), (False, True))

    def test_it_needs_no_mount_and_leaves_none(self):
        self.host.sh("umount -l /sys/fs/cgroup")
        mounts = self.host.sh("cat /proc/self/mounts").stdout
        self.assertEqual(self.observe(f"cat /proc/self/mounts; {udp(ALLOWED4)}", status=0).stdout, mounts)
        self.assertEqual(self.found("allowed", "program"), [("socat",)])
