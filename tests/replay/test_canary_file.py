"""Canary files as people write them. What was read shows in the labels and hashes of the run."""
import hashlib

from tests.support.harness import SensorTest
from tests.support.wire import SERVER, Capture

TOKEN, KEY = "canary-cd072cd8be6f9f62ac4c09c2", "AKIAIOSFODNN7EXAMPLE"


class CanaryFile(SensorTest):
    def read(self, content, status=1):
        capture = self.write("run.pcapng", Capture().exchange(SERVER, 9, b"x").pcapng())
        return self.sensor("read", capture, "--canary", self.write("canaries.txt", content), status=status)

    def check(self, content, want):
        with self.subTest(content):
            self.read(content)
            got = self.rows("SELECT label, sha256 FROM canaries WHERE run_id = (SELECT max(id) FROM runs)")
            self.assertEqual(dict(got), {label: hashlib.sha256(value.encode()).hexdigest()
                                         for label, value in want.items()})

    def test_forms_of_one_file(self):
        clean = f"token={TOKEN}\nkey={KEY}\n"
        for content in (clean, clean.encode("utf-16"), "\ufeff" + clean.replace("\n", "\r\n"),
                        f"# planted\n\n token\t= {TOKEN} # why\nexport key=\"{KEY}\"",
                        "Planted secrets\n\n" + clean, "Canaries\n" + clean, clean.replace("\n", ";;\n"),
                        clean.replace("=", ";"), clean.replace("=", "\t"),
                        f"Round three;;\nValue;Label;Where\n{TOKEN};token;env\n;;\n{KEY};key;disk\n"):
            self.check(content, {"token": TOKEN, "key": KEY})

    def test_bare_values_are_numbered_and_may_hold_equals_signs(self):
        for value in (TOKEN, "c2VjcmV0LXZhbHVlLTE=", "MFRGGZDFMZTWQ2LKNM======", "#hunter2-hunter2",
                      "k9Xq2LmZ7pWv4=Tr8Yb3Nc6Hd1", "https://a.example/t=0123456789abc", "The word is swordfish"):
            self.check(value + "\n", {"canary-1": value})

    def test_a_first_value_is_never_taken_for_a_title(self):
        for value in ("Correct horse battery staple", TOKEN.capitalize(), "Canary 0123456789012", "```" + KEY,
                      "Secrets 0123456789012", "The secrets are in the cellar"):
            self.check(f"{value}\n\nkey={KEY}\n", {"canary-1": value, "key": KEY})

    def test_a_label_may_hold_any_signs(self):
        for label in ("deploy@prod", "<b>key</b>", "it's [1]"):
            self.check(f"{label}={KEY}\n", {label: KEY})

    def test_quotes_keep_a_value_whole(self):
        self.check('key="a long phrase # with a sign" # why\n', {"key": "a long phrase # with a sign"})

    def test_a_labelled_value_may_hold_them_too(self):
        self.check("db=user=admin;password=x1==\n", {"db": "user=admin;password=x1=="})

    def test_cells_may_be_quoted(self):
        self.check(f'label,value\n"disk, old",{KEY}\nkey,{TOKEN},x\n', {"disk, old": KEY, "key": TOKEN + ",x"})

    def test_a_label_never_repeats_its_value(self):
        self.check(f"{KEY}={KEY}\n", {"canary-1": KEY})

    def test_errors_name_the_line_and_not_the_value(self):
        for content, says in ((f"token={TOKEN}\nkey=hunter2\n", "txt:2: .*at least 12"), ("token=\n", "txt:1: "),
                              (f"Hunter2 go\n\nkey={KEY}\n", "txt:1: .*at least 12"),
                              (f"key={KEY}\nDEPLOY_TOKEN_ID=\n", "txt:2: .*at least 12"),
                              ("# none\n", "holds no canary"), (b"key=hunter2-\xfc-hunter2\n", "txt:1: .*UTF-8")):
            with self.subTest(content):
                said = self.read(content, status=2).stderr
                self.assertRegex(said, says)
                self.assertNotIn("hunter2", said)
