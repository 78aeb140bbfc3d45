libschema_a_SOURCES += \
	schema/results/claims.c schema/results/claims.h \
	schema/results/copy.c schema/results/copy.h \
	schema/results/findings.c schema/results/findings.h \
	schema/results/merge.c schema/results/merge.h \
	schema/results/notes.c schema/results/notes.h \
	schema/results/rejudge.c schema/results/rejudge.h \
	schema/results/stored.c schema/results/stored.h
unit_tests += tests/unit/test_copy.c
