libclassify_a_SOURCES += \
	classify/rules/deny.c classify/rules/deny.h \
	classify/rules/fields.c classify/rules/fields.h \
	classify/rules/hostname.c classify/rules/hostname.h \
	classify/rules/line.c \
	classify/rules/nearest.c classify/rules/nearest.h \
	classify/rules/ports.c classify/rules/ports.h \
	classify/rules/risk.c classify/rules/risk.h \
	classify/rules/rule.c classify/rules/rule.h

unit_tests += \
	tests/unit/test_rule.c
