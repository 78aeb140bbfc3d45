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
