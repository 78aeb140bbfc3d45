libtools_a_SOURCES += tools/live/commands.c tools/live/live.h

if WITH_LINUX
libschema_a_SOURCES += schema/live/windows.c schema/live/windows.h
libtools_a_SOURCES += \
	tools/live/attempt.c \
	tools/live/control.c tools/live/control.h \
	tools/live/job.c tools/live/job.h \
	tools/live/privilege.c tools/live/privilege.h \
	tools/live/process.c tools/live/process.h \
	tools/live/ruleset.c tools/live/ruleset.h \
	tools/live/run.c \
	tools/live/session.c tools/live/session.h \
	tools/live/shell.c tools/live/shell.h \
	tools/live/watch.c
script_tests += tests/live/test_attempt.py tests/live/test_boundary.py tests/live/test_capture.py \
	tests/live/test_losses.py tests/live/test_run.py
endif

EXTRA_DIST += tests/live/lab.py tests/live/far.py tests/live/traffic.py
