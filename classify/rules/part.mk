libclassify_a_SOURCES += \
	classify/rules/hostname.c classify/rules/hostname.h \
	classify/rules/rule.h
