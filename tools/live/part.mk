EXTRA_DIST += tests/live/lab.py tests/live/far.py
