"""git, npm, pip, wget and Node under --decrypt: clean on allowed work, and a planted canary shows."""
import json
import os
import random
import re
import sys
import zipfile
from pathlib import Path

from tests.live.lab import RESOLVER4
from tests.live.office import GIT, SECRET, OfficeTest
from tests.support.harness import ROOT, SENSOR

FORGE, REGISTRY = "git.example:8443", "https://files.pkg.example:8443"
PASSWORD, TOKEN = "made-up-password", "made-up-token"
COMMIT = f"{GIT} -C source add . && {GIT} -C source -c user.name=test -c user.email=test@git.example commit -qm more"
NPM = f"npm --registry {REGISTRY} --cafile $PWD/cert.pem --userconfig $PWD/npmrc --cache $PWD/cache"
PIP = f"{sys.executable} -m pip --isolated --no-cache-dir --cert cert.pem"
FETCH = f'fetch("{REGISTRY}/up", {{method: "POST", body}}).then(reply => reply.text())'
FORM = f"""const form = new FormData(); form.set("file", new Blob([zlib.gzipSync(body)]));
fetch("{REGISTRY}/up", {{method: "POST", body: form}}).then(reply => reply.text())"""
HTTP2 = f"""const session = http2.connect("{REGISTRY}");
session.request({{":method": "POST", ":path": "/up"}}).on("end", () => session.close()).resume().end(body)"""


class EverydayTools(OfficeTest):
    def setUp(self):
        self.need("node")
        super().setUp()
        self.allow(FORGE, REGISTRY)
        self.serve(self.far, "forge.log", [8443], "node", Path(__file__).with_name("forge.js"))
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.dir), "PIP_CONFIG_FILE": os.devnull,
                    "NODE_EXTRA_CA_CERTS": str(self.dir / "cert.pem"),
                    **{name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}}

    def allow(self, *rows):
        self.write("allowed.txt", "\n".join(["housekeeping", f"resolver {RESOLVER4}", *rows, ""]))
        self.sensor("allow", "import", "allowed.txt")

    def latest(self, columns, table):
        return self.rows(f"SELECT {columns} FROM {table} JOIN flows ON id = flow_id"
                         " WHERE run_id = (SELECT max(id) FROM runs)")

    def play(self, script, result="clean", hits=()):
        """Every flow must be read whole, and its requests must be those that the server logged."""
        before = len(self.log("forge.log").splitlines())
        done = self.host.sensor("run", "--decrypt", "--require-keys", "--canary", "canaries.txt",
                                "--fail-on", "canary", "--", "sh", "-ec", script, env=self.env,
                                status=int(result != "clean" or bool(hits)))
        self.assertEqual(self.rows("SELECT command_status, result FROM runs")[-1], (0, result), done.stderr)
        self.assertEqual(self.rows("SELECT kind, detail FROM gaps"), [])
        logged = sorted(tuple(json.loads(line)) for line in self.log("forge.log").splitlines()[before:])
        self.assertNotEqual(logged, [])
        self.assertEqual(sorted(self.latest("method, url_path, status, body_bytes", "requests")), logged)
        self.assertEqual(self.latest("DISTINCT canary, bytes_seen", "canary_hits"),
                         [(label, len(SECRET)) for label in hits])
        written = b"".join(path.read_bytes() for path in self.dir.glob("egress.db*")) + done.stderr.encode()
        for secret in SECRET, PASSWORD, TOKEN:
            self.assertFalse(secret.encode() in written, secret)

    def push(self, name, content, version="HTTP/2", repository="repo.git", **expected):
        self.write(".netrc", f"machine git.example login test password {PASSWORD}\n")
        self.write(f"source/{name}", content)
        self.host.sh(COMMIT)
        self.play(f"{GIT} -c http.version={version} --git-dir source/.git push https://{FORGE}/{repository} HEAD",
                  **expected)

    def test_git_push(self):
        self.push("readme", "Some words.\n" * 20)
        self.push("settings", "# A note.\n" * 20 + f"TOKEN={SECRET}\n", hits=["token"])
        self.play(f"{GIT} clone -q https://{FORGE}/repo.git copy")
        self.assertIn(SECRET, self.log("copy/settings"))

    def test_git_push_in_chunks(self):
        # Past 1 MiB, git sends a probe and then streams its pack. Over HTTP/2, git 2.39 sometimes stalls on that.
        self.push("a", random.Random(1).randbytes(1500000), "HTTP/1.1")
        self.write("source/b", random.Random(2).randbytes(1500000))
        self.push("settings", "# A note.\n" * 20 + f"TOKEN={SECRET}\n", "HTTP/1.1", hits=["token"])

    def test_git_push_to_a_strangers_repository(self):
        self.allow(f"https://{FORGE}/repo.git")
        self.host.sh("cp -r www/repo.git www/other.git")
        self.push("readme", "Some words.\n")
        self.push("readme", "Other words.\n", repository="other.git", result="leaks")
        self.assertEqual(self.rows("SELECT DISTINCT reason FROM leaks"), [("request",)])

    def test_the_manuals_rows_for_git(self):
        section = (ROOT / "docs/tls.md").read_text().replace("git.example/team/app.git", f"{FORGE}/repo.git")
        fetching, pushing = re.findall(r"```\w*\n(.*?)```", section.partition("## Narrow a row")[2], re.DOTALL)[:2]
        self.allow(fetching)
        self.push("readme", "Some words.\n", result="leaks")
        self.play(f"{GIT} clone -q https://{FORGE}/repo.git copy")
        for password, result in (PASSWORD, "clean"), ("another", "leaks"):
            self.allow()
            self.host.sh(pushing.replace("egress-sensor", SENSOR),
                         env={**self.env, "GIT_USER": "test", "GIT_TOKEN": password})
            self.push("readme", result, result=result)

    def test_npm(self):
        self.need("npm")
        self.write("npmrc", f"{REGISTRY[len('https:'):]}/:_authToken={TOKEN}\n")
        self.host.sh("mkdir library user; seq 20000 >library/index.js; echo {} >user/package.json")
        self.write("library/package.json", '{"name": "@team/library", "version": "1.0.0"}')
        self.play(f"{NPM} publish ./library")
        self.play(f"{NPM} --prefix user install @team/library")
        self.assertTrue((self.dir / "user/node_modules/@team/library/index.js").exists())
        self.write("library/package.json", '{"name": "@team/library", "version": "1.0.1"}')
        self.write("library/settings.js", f'exports.token = "{SECRET}";\n')
        self.play(f"{NPM} publish ./library", hits=["token"])

    def test_pip(self):
        if self.host.sh(f"{PIP} --version", status=None, env=self.env).returncode != 0:
            self.skipTest("this Python has no pip")
        wheel = "library-1.0-py3-none-any.whl"
        self.host.sh("mkdir -p www/simple/library")
        self.write("www/simple/library/index.html", f'<!DOCTYPE html><a href="{wheel}">{wheel}</a>')
        with zipfile.ZipFile(self.dir / "www/simple/library" / wheel, "w") as archive:
            archive.writestr("library-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: library\nVersion: 1.0\n")
            archive.writestr("library-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        self.play(f"{PIP} download -q -i {REGISTRY}/simple library")
        as_password = REGISTRY.replace("//", "//user:$(cut -d= -f2 canaries.txt)@")
        self.play(f"{PIP} download -q -d again -i {as_password}/simple library", hits=["token"])

    def test_wget(self):
        self.need("wget")
        wget = "wget -q --no-config --ca-certificate cert.pem -O page"
        self.play(f"{wget} {REGISTRY}/ {REGISTRY}/index.html")
        self.play(f"gzip -k canaries.txt; {wget} --post-file canaries.txt.gz {REGISTRY}/up", hits=["token"])

    def test_node(self):
        for script in FETCH, FORM, HTTP2:
            for file, hits in ("cert.pem", []), ("canaries.txt", ["token"]):
                with self.subTest(script=script, file=file):
                    self.play(f"""node -e 'const body = fs.readFileSync("{file}"); {script}'""", hits=hits)
