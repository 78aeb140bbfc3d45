libtools_a_SOURCES += \
	tools/cli/args.c tools/cli/args.h \
	tools/cli/grid.c tools/cli/grid.h \
	tools/cli/json.c tools/cli/json.h \
	tools/cli/term.c tools/cli/term.h \
	tools/commands.h \
	tools/record/keep_all.c tools/record/keep_all.h \
	tools/record/ledger.c tools/record/ledger.h \
	tools/record/recorder.c tools/record/recorder.h
