libtools_a_SOURCES += \
	tools/read/coverage.c tools/read/coverage.h \
	tools/read/read.c

EXTRA_DIST += tests/support/wire.py
script_tests += tests/replay/test_boundary.py tests/replay/test_read.py
