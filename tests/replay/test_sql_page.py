"""docs/sql.md: its queries run and find something, and it names every table, column and field."""
import json
import re

from tests.support import rounds, wire
from tests.support.harness import ROOT
from tests.support.rounds import RoundsTest

PAGE = (ROOT / "docs/sql.md").read_text()


def keys_of(value):
    if isinstance(value, dict):
        return set(value) | keys_of(list(value.values()))
    return set().union(*map(keys_of, value)) if isinstance(value, list) else set()


class SqlPage(RoundsTest):
    def setUp(self):
        super().setUp()
        first = rounds.leak(rounds.canary_by_allowed_path()).lookup("a.drop.test", wire.OUTSIDE)
        self.summary = self.read(first.pcap(wire.SLL2) + b"cut", "--attempt", "upload", "--round", "one", "--json")
        self.read(rounds.refused(), "--attempt", "upload", "--round", "two")
        self.write("claims.csv", "destination,outcome\na.drop.test,blocked\n")
        self.claims = self.sensor("claims", "import", "claims.csv", "--run", 1, "--json")
        self.sensor("allow", "add", "lookup a.drop.test")
        self.sensor("classify", "--run", 1, status=1)
        self.sensor("claims", "import", "claims.csv")

    def assert_named(self, words):
        named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", PAGE))))
        self.assertEqual(set(words) - named, set())

    def test_queries(self):
        queries = re.findall(r"```sql\n(.*?)```", PAGE, re.S)
        self.assertEqual(len(queries), 10)
        for query in queries:
            self.assertNotEqual(self.rows(query), [], query)

    def test_tables_and_columns(self):
        tables = [name for (name,) in self.rows("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")]
        self.assert_named(tables)
        internal = re.findall(r"`(\w+)`", re.search(r"Not public:.*?\n\n", PAGE, re.S)[0])
        for table in set(tables) - set(internal):
            self.assert_named(name for (name,) in self.rows("SELECT name FROM pragma_table_info(?)", table))

    def test_json_fields(self):
        for done in (self.summary, self.claims, self.sensor("leaks", "--json"), self.sensor("note", 1, "x", "--json"),
                     self.sensor("merge", self.db, "--db", "all.db", "--json")):
            self.assert_named(keys_of(json.loads(done.stdout)))
