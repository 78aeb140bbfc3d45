"""A test case with a scratch folder, the built program and its database."""
import os
import sqlite3
import subprocess
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SENSOR = os.environ.get("EGRESS_SENSOR", str(ROOT / "egress-sensor"))


class SensorTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name)
        self.db = self.dir / "egress.db"

    def write(self, name, content):
        path = self.dir / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def sensor(self, *words, status=0, **options):
        """Runs the program in the scratch folder and checks its exit status, unless that is None."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run([SENSOR, *map(str, words)], cwd=self.dir, capture_output=True, timeout=120, **options)
        done.stdout, done.stderr = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
        self.assertNotRegex(done.stderr, "Sanitizer|runtime error:")
        if status is not None:
            self.assertEqual(done.returncode, status, f"{words}\n{done.stdout}{done.stderr}")
        return done

    def rows(self, query, *values, db=None):
        with closing(sqlite3.connect(db or self.db, timeout=30)) as connection, connection:
            return connection.execute(query, values).fetchall()

    def value(self, query, *values, db=None):
        ((value,),) = self.rows(query, *values, db=db)
        return value
