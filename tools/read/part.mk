EXTRA_DIST += tests/support/wire.py
