"""Runs one file of unittest cases for `make check`: runner.py FILE [-k PATTERN]."""
import sys
import unittest
from pathlib import Path

AUTOMAKE_SKIP = 77


def main():
    root = Path(__file__).resolve().parents[2]
    sys.path.insert(0, str(root))
    module = ".".join(Path(sys.argv[1]).resolve().relative_to(root).with_suffix("").parts)
    result = unittest.main(module, argv=[module, "-v", *sys.argv[2:]], exit=False).result
    if not result.wasSuccessful() or not (result.testsRun or result.skipped):
        return 1
    return AUTOMAKE_SKIP if len(result.skipped) >= result.testsRun else 0


if __name__ == "__main__":
    sys.exit(main())
