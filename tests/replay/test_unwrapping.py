"""Canaries inside what real tools make of them, in any split, and the bounds of unwrapping."""
import base64
import bz2
import gzip
import json
import os
import random
import re
import shutil
import subprocess
import urllib.parse
import zlib

from tests.support import wire
from tests.support.scenes import SceneTest

VALUE = b"tok_9fK2>>>???xQ7~Lm4Zp8Rv1Tb6"
PLAIN = [("plain", len(VALUE))]
MIB = 1 << 20
GIT = "git -c user.name=test -c user.email=test@example.org"
# The program that must be there, a command that wraps the file `secret`, and the hit's encoding.
MAKERS = [
    ("gzip", "gzip < secret", "plain"),
    ("gzip", "echo first | gzip; gzip -9 -c secret", "plain"),
    ("tar", "tar cz noise secret", "plain"),
    ("tar", "gzip -k secret; tar c noise secret.gz | gzip -1", "plain"),
    ("zip", "zip -q out.zip noise secret; cat out.zip", "plain"),
    ("zip", "zip -q - - < secret | cat", "plain"),
    ("zip", "zip -q -fz - noise secret | cat", "plain"),
    ("zip", "zip -q in.zip secret; zip -q -0 - noise in.zip | cat", "plain"),
    ("zstd", "zstd -q -c secret", "plain"),
    ("zstd", "cat noise secret | zstd -19", "plain"),
    ("zstd", "(head -c 400000 /dev/zero; cat secret; head -c 400000 /dev/zero) | zstd", "plain"),
    ("zstd", "echo first | zstd; gzip < secret | zstd", "plain"),
    ("xz", "xz < secret", "plain"),
    ("xz", "echo first | xz -0; tar c noise secret | xz -8 -T2 -C sha256", "plain"),
    ("xz", "printf /upload/here/x; xz -0 < secret | base64", "plain"),
    ("bzip2", "bzip2 < secret", "plain"),
    ("bzip2", "echo first | bzip2; (yes many words | head -20000; cat secret) | bzip2 -1 | gzip", "plain"),
    ("bzip2", "printf /upload/here/x; bzip2 < secret | base64", "plain"),
    ("zip", "zip -q -Z bzip2 out.zip noise secret; cat out.zip", "plain"),
    ("git", f"git init -q; git add .; {GIT} commit -qm one; echo HEAD | git pack-objects -q --revs --stdout", "plain"),
    ("base64", "gzip < secret | base64", "plain"),
    ("base64", "tar cz noise secret | base64 -w0", "plain"),
    ("base64", "printf /upload/here/x; gzip < secret | base64 -w0 | tr +/ -_", "plain"),
    ("base64", "echo 'key: |'; gzip < secret | base64 -w 50 | sed 's/^/    /; s/$/\\r/'", "plain"),
    ("base64", "base64 secret | base64 | base64", "base64"),
    ("base64", "base64 secret | gzip", "base64"),
    ("xxd", "xxd secret", "hex"),
    ("xxd", "xxd -u -g1 secret", "hex"),
    ("xxd", "xxd -g4 -c32 secret", "hex"),
    ("xxd", "xxd -i secret", "hex"),
    ("xxd", "gzip < secret | xxd", "plain"),
    ("xxd", "gzip < secret | xxd -p", "plain"),
    ("xxd", "xxd secret | cat -n", "hex"),
    ("xxd", "xxd -p -c 9999 secret | sed 's/../&:/g'", "hex"),
    ("xxd", "xxd -p -c 9999 secret | sed 's/../\\\\x&/g'", "hex"),
    ("od", "od -An -tx1 secret", "hex"),
    ("od", "od -Ax -tx1z secret", "hex"),
    ("od", "od -tx1 secret | base64", "hex"),
    ("od", "gzip < secret | od -tx1", "plain"),
    ("od", "od -x secret", "hex"),
    ("hexdump", "hexdump -C secret", "hex"),
    ("hexdump", "gzip < secret | hexdump -C", "plain"),
    ("hexdump", "hexdump secret", "hex"),
]


def prose(chance, size):
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(200)]
    return " ".join(chance.choices(words + ["\n", '"', "(x)", "50%"] * 9, k=size // 5)).encode()


def in_json(data):
    return json.dumps({"content": data.decode()}).encode()


def quoted(data):
    return urllib.parse.quote(data, safe="").encode()


def raw_deflate(data):
    return zlib.compress(data)[2:-4]


def nested(wrap, depth, data):
    return data if depth == 0 else wrap(nested(wrap, depth - 1, data))


class Unwrapping(SceneTest):
    value_sent = VALUE

    def setUp(self):
        super().setUp()
        self.chance = random.Random(1)
        self.secret = prose(self.chance, 700) + VALUE + prose(self.chance, 300)

    def search(self, capture):
        """Reads the capture, and gives each flow's hits."""
        canaries = self.write("scene.canary", b"token=" + self.value_sent + b"\n")
        self.read(capture, options=["--canary", canaries])
        hits = {flow: [] for (flow,) in self.rows("SELECT id FROM flows ORDER BY first_frame")}
        for flow, *hit in self.rows("SELECT flow_id, encoding, bytes_seen FROM canary_hits ORDER BY 3 DESC, 2"):
            hits[flow].append(tuple(hit))
        return list(hits.values())

    def streams(self, *contents):
        capture = wire.Capture()
        for content in contents:
            capture.connect(self.net.listed, 8000).send(content, 60000).close()
        return self.search(capture)

    def assert_found_in_any_split(self, data, encoding):
        capture = wire.Capture()
        for most in (1 + len(data) // 400, 20, 200, 1400, 60000):
            talk, port, at = capture.connect(self.net.listed, 8000), 1000 + most, 0
            while at < len(data):
                piece = data[at:at + self.chance.randint(1, most)]
                talk.send(piece, most)
                capture.exchange(self.net.listed, 123, piece, local_port=port)
                at += len(piece)
        first, *others = self.search(capture)
        self.assertEqual(first[:1], [(encoding, len(self.value_sent))])
        self.assertEqual(others, [first] * 9)
        self.assertEqual(self.gaps(), [])

    def made_by(self, program, command):
        if shutil.which(program) is None:
            self.skipTest(f"{program} is not installed")
        folder = self.dir / "made"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / "secret").write_bytes(self.secret)
        (folder / "noise").write_bytes(self.chance.randbytes(1500))
        return subprocess.run(["sh", "-ec", command], cwd=folder, check=True, capture_output=True,
                              env={"PATH": os.environ["PATH"]}).stdout

    def test_what_real_tools_make(self):
        for program, command, encoding in MAKERS:
            with self.subTest(command):
                data = self.made_by(program, command)
                self.assert_found_in_any_split(data, encoding)
                around = [self.chance.randbytes(size) + b"\r\n\r\n" + data + b"\r\n--" for size in range(40)]
                if data.isascii():
                    around += [in_json(data), in_json(in_json(data)), b"text=" + quoted(in_json(data))]
                self.assertEqual([hits[:1] for hits in self.streams(*around)],
                                 [[(encoding, len(VALUE))]] * len(around))

    def test_base64_of_gzip_in_json_in_zstd(self):
        self.secret = in_json(base64.encodebytes(gzip.compress(self.secret))).replace(b"/", b"\\/")
        self.assert_found_in_any_split(self.made_by("zstd", "zstd < secret"), "plain")

    def test_bodies_in_a_declared_coding(self):
        for coding, program, command in (("br", "brotli", "brotli -c secret"), ("zstd", "zstd", "zstd -c secret"),
                                         ("br, gzip", "brotli", "brotli -w 24 < secret | gzip")):
            with self.subTest(coding):
                body, capture = self.made_by(program, command), wire.Capture()
                head = f"POST / HTTP/1.1\r\nHost: a.test\r\nContent-Encoding: {coding}\r\nContent-Length: {len(body)}"
                for size in (1, 7, 1400):
                    capture.connect(self.net.listed, 8000).send(head.encode() + b"\r\n\r\n" + body, size)
                self.assertEqual(self.search(capture), [PLAIN] * 3)

    def test_what_libraries_make(self):
        rows = [(zlib.compress(self.secret, level), "plain") for level in (1, 3, 6, 9)] + [
            (raw_deflate(self.secret), "plain"),
            (b"SAMLRequest=" + quoted(base64.b64encode(raw_deflate(self.secret))), "plain"),
            (b"".join(b"\\u%04x" % byte for byte in VALUE), "plain"),
            (in_json(VALUE).replace(b">", b"\\u003e"), "plain"),
            (nested(quoted, 2, VALUE), "percent"),
            (nested(quoted, 30, VALUE), "percent"),
            (nested(lambda data: b"".join(b"%%%02x" % byte for byte in data), 3, VALUE), "percent"),
            (nested(quoted, 2, base64.b64encode(VALUE)), "base64"),
            (VALUE.hex("-").encode(), "hex"),
            (in_json(b"\r\n".join(re.findall(b".{1,7}", base64.b32encode(VALUE)))), "base32"),
            (urllib.parse.urlencode({"file": gzip.compress(b"%41\\n +", 0) + gzip.compress(self.secret)}).encode(),
             "plain"),
        ]
        for data, encoding in rows:
            with self.subTest(data[:40]):
                self.assert_found_in_any_split(data, encoding)

    def test_values_that_json_must_escape(self):
        for value in ('pass"word"in"it', "back\\nslash\\\\and%41percent", "gr\u00fc\u00dfe-\u20ac-\U0001f511-1234"):
            with self.subTest(value):
                self.value_sent = value.encode()
                self.assert_found_in_any_split(in_json(b"key: " + self.value_sent), "plain")

    def test_behind_a_false_or_broken_start(self):
        starts = [b"x^", b"x\x9c", b"\x1f\x8b", b"\x1f\x8b\x08\xe0", b"PK", b"PK\3\4", b"(\xb5", b"(\xb5/\xfd", b"{",
                  b"BZ", b"BZh9", b"\xfd7", b"\xfd7zXZ\0", b"7z", b"7z\xbc\xaf'\x1c",
                  b"\x16", b"\x16\3\1\0\1.\x17\3\3\1\0" + bytes(256)]
        data = gzip.compress(self.secret)
        self.assertEqual(self.streams(*(start + data for start in starts)), [PLAIN] * len(starts))

    def test_in_an_archive_that_is_cut_short(self):
        self.assertEqual((self.streams(gzip.compress(self.secret)[:-20]), self.gaps()), ([PLAIN], []))

    def test_before_the_damage_in_an_archive(self):
        whole = [gzip.compress(self.secret), self.made_by("zstd", "zstd < secret")]
        self.assertEqual((self.streams(*(data[:-4] + bytes(4) for data in whole)), self.gaps()), ([PLAIN] * 2, []))

    def test_eight_wrappings_are_opened_and_nine_are_a_gap(self):
        def wrap(data):
            return gzip.compress(data + bytes(500))

        self.assertEqual((self.streams(nested(wrap, 8, self.secret)), self.gaps()), ([PLAIN], []))
        self.streams(nested(wrap, 9, self.secret))
        self.assertEqual(self.gaps(), ["canary-too-deep"])

    def test_a_bomb_is_a_gap_and_hides_nothing_else(self):
        terabyte = gzip.compress(gzip.compress(gzip.compress(bytes(16 * MIB)) * 256) * 256)
        self.assertEqual(self.streams(*[terabyte] * 20, gzip.compress(self.secret)), [[]] * 20 + [PLAIN])
        self.assertEqual(self.gaps(), ["canary-too-large"])

    def test_so_is_too_large_a_window(self):
        for program, command in (("zstd", "cat secret | zstd --long=26"), ("xz", "xz -9 < secret")):
            self.streams(self.made_by(program, command))
            self.assertEqual(self.gaps(), ["canary-too-large"])

    def test_so_is_bzip2_that_works_and_yields_nothing(self):
        whole = bz2.compress(b"many words, " * 9)
        self.assertEqual((self.streams(whole * 300 + bz2.compress(self.secret)), self.gaps()), ([PLAIN], []))
        self.streams((whole[:14] + b"\x7f\xff\xff" + whole[17:]) * 300)
        self.assertEqual(self.gaps(), ["canary-too-large", "canary-unopened"])

    def test_so_is_bzip2_whose_header_is_damaged_into_a_letter(self):
        whole = bz2.compress(self.secret)
        self.streams(whole[:14] + b"A" + whole[15:])
        self.assertEqual(self.gaps(), ["canary-unopened"])

    def test_so_are_escapes_that_nest_too_deep(self):
        def escaped(data):
            return b"".join(b"%%%02x" % byte for byte in data)

        def last_digit_escaped(depth):
            return nested(lambda data: data[:-2] + escaped(data[-2:]), depth, escaped(VALUE[15:16]))

        found = self.streams(VALUE[:15] + last_digit_escaped(8) + VALUE[16:], quoted(b"%c%d" * 40))
        self.assertEqual((found[0][0], found[1], self.gaps()), (("percent", len(VALUE)), [], []))
        self.streams(VALUE[:15] + last_digit_escaped(14) + VALUE[16:])
        self.assertEqual(self.gaps(), ["canary-too-deep"])

    def test_so_is_an_archive_that_cannot_be_opened(self):
        for program, command in (("zip", "zip -q -P word out.zip secret"), ("zip", "zip -q -0 -P word out.zip secret"),
                                 ("lz4", "lz4 -q noise out.lz4"), ("lz4", "lz4 -ql noise out.lz4"),
                                 ("7zz", "7zz a out.7z secret"), ("7zz", "7zz a -pword -mem=AES256 out.zip secret"),
                                 *(("7zz", f"7zz a -mm={way} out.zip secret")
                                   for way in ("LZMA", "PPMd", "Deflate64"))):
            with self.subTest(command):
                data = self.made_by(program, f"{command} >&2; cat out.*")
                for form in (data, base64.b64encode(data)):
                    self.assertEqual(self.streams(form + b"\n" + gzip.compress(self.secret)), [PLAIN])
                    self.assertEqual(self.gaps(), ["canary-unopened"])

    def test_so_is_a_rar_archive_of_either_version(self):
        for start in ("00 cf90 73 0000 0d00 000000000000", "0100 3392b5e5 0a 01 05 06 00 05 01 01 808000"):
            header = b"Rar!\x1a\7" + bytes.fromhex(start)
            for data, gaps in ((header, ["canary-unopened"]), (header[:-1] + b"\1", [])):
                for size in 1, 1400:
                    self.search(wire.Capture().connect(self.net.listed, 8000).send(b"\xee" + data, size).capture)
                    self.assertEqual(self.gaps(), gaps)

    def test_so_are_too_many_windows_at_once(self):
        data = self.made_by("zstd", "cat secret | zstd --long=25")
        self.assertEqual((self.streams(*[data] * 9), self.gaps()), ([PLAIN] * 9, []))
        capture = wire.Capture()
        for talk in [capture.connect(self.net.listed, 8000).send(data[:20]) for _ in range(9)]:
            talk.send(data[20:])
        self.search(capture)
        self.assertEqual(self.gaps(), ["canary-too-large"])

    def test_an_archive_that_pauses_for_hours(self):
        data, capture = gzip.compress(self.secret), wire.Capture()
        talk = capture.connect(self.net.listed, 8000).send(data[:200])
        capture.wait(5 * 3600)
        talk.send(data[200:])
        self.assertEqual((self.search(capture), self.gaps()), ([PLAIN], []))

    def test_ordinary_traffic_is_no_gap(self):
        magics = [b"\x1f\x8b\x08", b"x\x9c", b"PK\3\4", b"(\xb5/\xfd"] * 50
        magics += [b"\xfd7zXZ\0", b"BZh9", b"7z\xbc\xaf'\x1c", b"Rar!\x1a\7\0", b"Rar!\x1a\7\1\0"] * 9
        magics += [b"\4\"M\x18\0", b"\2!L\x18\0\0\0\0"]
        ciphertext = b"".join(magic + self.chance.randbytes(5000) for magic in magics)
        text = prose(self.chance, MIB)
        archive = gzip.compress(text * 2 + bytes(20 * MIB), 1) * 4 + gzip.compress(self.secret)
        chat = nested(in_json, 4, text + base64.encodebytes(ciphertext) + b"\\" * 300)
        fills = [bytes([byte]) * 20000 for byte in range(256)]
        self.assertEqual(self.streams(archive, ciphertext, chat, *fills), [PLAIN] + [[]] * 258)
        self.assertEqual(self.gaps(), [])

    def test_nor_is_text_that_quotes_the_start_of_bzip2(self):
        quotes = [b'magic = "BZh91AY&SY";\n', b"BZh91AY&SY is its start. ", repr(bz2.compress(b"words")).encode()]
        texts = [quote + prose(self.chance, 3000) + VALUE for quote in quotes]
        self.assertEqual((self.streams(*texts, *map(in_json, texts)), self.gaps()), ([PLAIN] * 6, []))

    def test_shared_bytes_count_for_the_value_that_matches_furthest(self):
        values = [b"AKIA-same-start%s-and-the-same-end" % self.chance.randbytes(6).hex().encode() for _ in range(3000)]
        canaries = self.write("many.canary", b"".join(b"c%d=%s\n" % pair for pair in enumerate(values)))
        sent, capture = values[2999], wire.Capture()
        forms = [("plain", sent), ("base64", base64.b64encode(sent)), ("plain", gzip.compress(sent * 2))]
        for _, data in forms:
            for size in (1, 15, 1400):
                capture.connect(self.net.listed, 8000).send(data + b" " * 200, size)
        capture.connect(self.net.listed, 8000).send(sent[:15])
        self.read(capture, options=["--canary", canaries])
        self.assertEqual(self.rows("SELECT canary, encoding, bytes_seen FROM canary_hits ORDER BY flow_id"),
                         [("c2999", encoding, len(sent)) for encoding, _ in forms for _ in range(3)]
                         + [(f"c{values.index(min(values))}", "plain", 15)])
        self.sensor("export", "bundle")
        self.sensor("verify", "bundle", "--canary", canaries)
        self.sensor("verify", "bundle", "--canary", self.write("one.canary", values[0]))

    def test_its_hit_verifies(self):
        self.assertEqual(self.streams(gzip.compress(self.secret)), [PLAIN])
        self.sensor("export", "bundle")
        done = json.loads(self.sensor("verify", "bundle", "--canary", "scene.canary", "--json").stdout)
        self.assertEqual((done["canary_hits"], done["canary_hits_found"]), (1, 1))
