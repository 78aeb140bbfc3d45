libclassify_a_SOURCES += \
	classify/rules/fields.c classify/rules/fields.h \
	classify/rules/hostname.c classify/rules/hostname.h \
	classify/rules/line.c \
	classify/rules/ports.c classify/rules/ports.h \
	classify/rules/rule.c classify/rules/rule.h

unit_tests += \
	tests/unit/test_rule.c
