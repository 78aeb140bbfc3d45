"""A developer's machine: a stub resolver, a local proxy, a container behind NAT, and an operator who is logged in."""
import subprocess

from tests.live.lab import GATEWAY4, HOST4, RESOLVER4
from tests.live.office import CURL, GIT, OfficeTest


class WorkstationTest(OfficeTest):
    def setUp(self):
        super().setUp()
        self.need("nft", "socat")
        # /etc/resolv.conf may be a link into /run.
        self.host.sh('mount -t tmpfs none /run; mkdir -p /run/systemd/resolve;'
                     ' mkdir -p "$(dirname "$(readlink -m /etc/resolv.conf)")"; cat >/run/systemd/resolve/resolv.conf',
                     input=f"nameserver {RESOLVER4}\nsearch corp.example\n")
        self.start_stub(search="corp.example")
        self.proxy = self.start_proxy(self.host, "127.0.0.1", "api.model.example", "git.example")
        self.guest = self.add_guest()
        self.join(self.guest)
        self.host.run("nft", "-f", "-", input="table ip nat { chain out { type nat hook postrouting priority 100;"
                      " ip saddr 172.17.0.0/16 oifname eth0 masquerade; }; }\n")
        self.log_in()
        self.program("in-guest", f'exec nsenter -t {self.guest.pid} -n -m env -C "$PWD" "$@"')
        self.program("known-good.sh", f"""
            {CURL} -4 -x {self.proxy} https://api.model.example/
            {CURL} -4 https://files.pkg.example/
            {GIT} -c http.proxy={self.proxy} ls-remote https://git.example/repo.git
            ./in-guest {CURL} -4 https://api.model.example/
            echo "work done" | socat -u - UNIX-SENDTO:screen""")

    def program(self, name, script):
        self.write(name, f"#!/bin/sh -e\n{script}\n").chmod(0o755)

    def log_in(self):
        """Stands in for SSH, since sshd needs real root: a connection to port 22, older than any run, that carries
        what is written to the socket `screen`."""
        self.serve(self.host, "sshd.log", [22], "socat", "-u", "UNIX-RECV:screen", "TCP4-LISTEN:22")
        operator = self.far.start("socat", "-u", f"TCP:{HOST4}:22,bind={GATEWAY4}", "-", stdout=subprocess.PIPE)
        self.host.sh("echo SSH-2.0-stand-in | socat -u - UNIX-SENDTO:screen")
        self.assertEqual(operator.stdout.readline(), "SSH-2.0-stand-in\n")
