"""The database of a live run, which is closed without the privilege that opened it."""
import os
import shutil

from tests.live.lab import OTHER4, LabTest

NOBODY = 65534


class PrivateFolder(LabTest):
    def test_the_file_alone_holds_the_run(self):
        self.need_root("the folder must belong to another user")
        self.need("socat")
        home = self.dir / "home"
        home.mkdir(mode=0o700)
        os.chown(home, NOBODY, NOBODY)
        self.host.sensor("run", "--db", home / "egress.db", "--", "socat", "-u", "-", f"UDP:{OTHER4}:7000",
                         input="secret", status=1)
        shutil.copy(home / "egress.db", self.db)
        self.assertEqual(self.rows("SELECT payload_out FROM leaks WHERE remote_port = 7000"), [(6,)])
