libtools_a_SOURCES += \
	tools/read/describe.c tools/read/describe.h \
	tools/read/read.c

EXTRA_DIST += tests/support/wire.py
script_tests += tests/replay/test_boundary.py tests/replay/test_read.py
