libclassify_a_SOURCES += \
	classify/verdict.h
