libclassify_a_SOURCES += \
	classify/brokers.c \
	classify/judge.h \
	classify/lookups.c \
	classify/names.c \
	classify/table.c classify/table.h \
	classify/ties.c classify/ties.h \
	classify/verdict.c classify/verdict.h
