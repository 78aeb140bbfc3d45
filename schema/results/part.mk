libschema_a_SOURCES += \
	schema/results/claims.h \
	schema/results/copy.c schema/results/copy.h \
	schema/results/findings.c schema/results/findings.h \
	schema/results/stored.c schema/results/stored.h
unit_tests += tests/unit/test_copy.c
