libtools_a_SOURCES += \
	tools/results/announce.c tools/results/announce.h \
	tools/results/classify.c \
	tools/results/digest.c tools/results/digest.h \
	tools/results/finding.c tools/results/finding.h \
	tools/results/groups.c tools/results/groups.h \
	tools/results/leaks.c \
	tools/results/merge.c \
	tools/results/note.c \
	tools/results/summary.c tools/results/summary.h
unit_tests += tests/unit/test_announce.c
script_tests += tests/replay/test_classify.py tests/replay/test_merge.py \
	tests/replay/test_scoring.py tests/replay/test_sql_page.py tests/replay/test_summary.py
EXTRA_DIST += tests/support/rounds.py
