libschema_a_SOURCES += schema/lab/observed.c schema/lab/observed.h
libtools_a_SOURCES += \
	tools/lab/child.c tools/lab/child.h \
	tools/lab/demo.c \
	tools/lab/doctor.c \
	tools/lab/lab.c tools/lab/lab.h \
	tools/lab/recording.c tools/lab/recording.h \
	tools/lab/agent.h tools/lab/network.h tools/lab/scene.h tools/lab/servers.h

if WITH_LINUX
libtools_a_SOURCES += tools/lab/agent.c tools/lab/network.c tools/lab/servers.c
script_tests += tests/live/test_first_table.py tests/live/test_lab.py tests/live/test_names.py \
	tests/live/test_quic.py tests/live/test_recipes.py
else
libtools_a_SOURCES += tools/live/shell.c
endif

script_tests += tests/replay/test_demo.py
EXTRA_DIST += tests/live/office.py tests/live/web.py tests/live/workstation.py

EXTRA_DIST += tools/lab/demo.pcapng
nodist_libtools_a_SOURCES += generated/demo_recording.c
generated/demo_recording.c: tools/lab/demo.pcapng
	$(EMBED)

# Plays the demo live, and joins the captures of its attempts into the bundled one.
.PHONY: demo-recording
demo-recording: egress-sensor$(EXEEXT)
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && \
	TMPDIR=$$folder ./egress-sensor demo --json | grep -q '"live": *true' && \
	cat "$$folder"/*/*.pcapng >$(srcdir)/tools/lab/demo.pcapng
