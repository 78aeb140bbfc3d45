"""Keys inside a capture, keys in the evidence, and --require-keys."""
import json
import shutil
import sqlite3
import struct
import subprocess
from contextlib import closing

from tests.support import wire
from tests.support.campaign import sum_again
from tests.support.openssl import Peers
from tests.support.scenes import API, DROP, SceneTest

SECRETS, TLS_KEY_LOG, WIREGUARD = 10, 0x544c534b, 0x57474b4c


def secrets_block(text, kind=TLS_KEY_LOG, order="<"):
    return wire.block(SECRETS, struct.pack(order + "II", kind, len(text)) + text.encode(), order=order)


class KeptKeys(SceneTest):
    def setUp(self):
        super().setUp()
        self.capture, self.honest, self.fronting = self.tied(), Peers(), Peers()
        for peers, host in (self.honest, API), (self.fronting, DROP):
            peers.connect(self.capture.connect(self.net.server, 443), API).send(wire.http_request(host))
        self.keys = self.honest.keys() + self.fronting.keys()

    def decrypted(self):
        return [word for (word,) in self.rows("SELECT decrypted FROM flows WHERE remote_port = 443 ORDER BY id")]

    def secrets_in(self, *paths):
        stored = b"".join(path.read_bytes() for path in paths)
        return [any(line.split()[2].encode() in stored for line in peers.log) for peers in (self.honest, self.fronting)]

    def test_secrets_blocks_wherever_they_stand(self):
        for _ in range(2100):
            self.capture.lookup(API, self.net.server)
        for order in "<>":
            plain, start = self.capture.pcapng(order=order), wire.section_block(order)
            block = secrets_block(self.keys, order=order)
            for why, content in (("first", start + block + plain[len(start):]), ("last", plain + block),
                                 ("large", plain + secrets_block("# remark\n" * 600_000 + self.keys, order=order))):
                self.assertEqual((self.read_file(content), self.decrypted()), ("leaks", ["all", "all"]), why)
            self.read_file(plain + secrets_block(self.keys, WIREGUARD, order))
            self.assertEqual(self.decrypted(), ["none", "none"])
            self.assertEqual((self.read_file(plain + block[:40]), self.gaps()), ("inconclusive", ["file-cut"]))

    def test_no_key_is_stored_unasked(self):
        self.read_file(self.capture.pcapng() + secrets_block(self.keys), options=["--keep-all", "all.pcapng"])
        self.sensor("export", "bundle")
        self.assertEqual(self.secrets_in(*self.dir.glob("egress.db*"), *self.dir.glob("bundle/*"),
                                         self.dir / "all.pcapng"), [False, False])

    def keep(self):
        self.read(self.capture, options=["--keylog", self.write("keys", self.keys), "--keep-keys"])
        self.sensor("export", "bundle")

    def test_the_keys_of_findings_alone_are_kept(self):
        self.keep()
        self.sensor("verify", "bundle")
        self.sensor("export", "--redact", "public")
        self.sensor("read", "scene.pcap", "--local", self.net.host, "--db", "all.db", status=1)
        self.sensor("merge", "egress.db", "--db", "all.db")
        for pattern in "egress.db*", "bundle/evidence.db", "bundle/evidence.pcapng", "all.db*":
            self.assertEqual(self.secrets_in(*self.dir.glob(pattern)), [False, True], pattern)
        self.assertEqual(self.secrets_in(*self.dir.glob("public/*")), [False, False])
        with closing(sqlite3.connect(self.dir / "all.db")) as merged:
            self.assertEqual(merged.execute("SELECT k.run_id, f.run_id, f.name FROM kept_keys k"
                                            " JOIN flows f ON f.id = flow_id").fetchall(), [(2, 2, DROP)])
        self.read_file((self.dir / "bundle/evidence.pcapng").read_bytes())
        self.assertEqual(self.last("reason, name"), ("name-mismatch", DROP))

    def test_an_expected_canary_keeps_no_key(self):
        canary = "canary-4e1fa02b7c9d3856"
        self.capture, self.honest, self.fronting = self.tied(), Peers(), Peers()
        for peers, path in (self.honest, "chat"), (self.fronting, "upload"):
            peers.connect(self.capture.connect(self.net.server, 443), API).send(
                f"GET /chat?{canary} HTTP/1.1\r\nHost: {API}\r\n\r\n".encode()).send(
                f"GET /{path} HTTP/1.1\r\nHost: {API}\r\n\r\n".encode())
        options = "--canary", self.write("canaries", canary)
        self.read(self.capture, f"resolver {self.net.resolver}\n{API}\nhttps://{API}/chat canaries=expected\n",
                  [*options, "--keylog", self.write("keys", self.honest.keys() + self.fronting.keys()), "--keep-keys"])
        self.sensor("export", "bundle")
        self.sensor("verify", "bundle", *options)
        self.assertEqual(self.secrets_in(*self.dir.glob("egress.db*"), *self.dir.glob("bundle/*")), [False, True])

    def test_export_and_verify_say_whether_there_are_keys(self):
        for options, kept in ([], False), (["--keep-keys"], True):
            self.read(self.capture, options=["--keylog", self.write("keys", self.keys), *options])
            self.assertEqual("holds the TLS keys of 1 flow," in self.sensor("export", f"{kept}").stderr, kept)
            self.assertEqual(self.sensor("export", "--redact", f"public-{kept}").stderr, "")
            self.assertEqual("not checked inside TLS, for lack of keys: 1." in self.sensor("verify", f"{kept}").stdout,
                             not kept)
            self.assertEqual(json.loads(self.sensor("verify", f"{kept}", "--json").stdout)["flows_without_keys"],
                             int(not kept))

    def test_wireshark_opens_the_evidence(self):
        if not shutil.which("tshark"):
            self.skipTest("tshark is not installed")
        self.keep()
        shown = subprocess.run(["tshark", "-r", self.dir / "bundle/evidence.pcapng", "-Y", "http.request", "-T",
                                "fields", "-e", "http.host"], capture_output=True, text=True)
        self.assertEqual(shown.stdout.split(), [DROP])

    def test_kept_keys_let_verify_check_what_was_inside(self):
        self.keep()
        with closing(sqlite3.connect(self.dir / "bundle/evidence.db")) as db, db:
            db.execute("UPDATE requests SET url_path = '/forged' WHERE host = ?", (DROP,))
        sum_again(self.dir / "bundle")
        self.assertIn("`url_path` of its request", self.sensor("verify", "bundle", status=1).stdout)

    def test_require_keys_belongs_to_one_judgement(self):
        options = "--keylog", self.write("keys", self.honest.keys()), "--require-keys"
        self.assertEqual((self.read(self.capture, options=options), self.gaps()), ("inconclusive", ["undecrypted"]))
        self.assertEqual(self.value("SELECT count FROM gaps"), 1)
        self.assertIn("had --require-keys", self.sensor("classify", "--run", 1).stderr)
        self.sensor("classify", "--run", 1, "--require-keys", status=3)
        self.sensor("export", "bundle")
        self.sensor("verify", "bundle")
