libtools_a_SOURCES += \
	tools/cli/args.c tools/cli/args.h \
	tools/cli/grid.c tools/cli/grid.h \
	tools/cli/json.c tools/cli/json.h \
	tools/cli/term.c tools/cli/term.h \
	tools/commands.h \
	tools/record/recorder.h
