# One non-recursive build. Each part lists its sources and its tests in its own part.mk.

AM_CPPFLAGS = -include config.h -I$(top_srcdir) $(CORE_CFLAGS) $(LINUX_CFLAGS) \
	$(NETFILTER_CFLAGS) $(BPF_CFLAGS) $(CHECK_CFLAGS)
AM_CFLAGS = -std=c11 -pthread $(STRICT_CFLAGS) $(GUARD_CFLAGS) $(LTO_CFLAGS)
AM_LDFLAGS = $(GUARD_LDFLAGS)

# In link order, which is also the one direction that dependencies may point.
noinst_LIBRARIES = libtools.a libschema.a libclassify.a libsensor.a
system_libraries = $(CORE_LIBS) $(LINUX_LIBS) $(NETFILTER_LIBS) $(BPF_LIBS)
LDADD = $(noinst_LIBRARIES) $(system_libraries)

bin_PROGRAMS = egress-sensor
egress_sensor_SOURCES = tools/main.c

libsensor_a_SOURCES =
libclassify_a_SOURCES =
libschema_a_SOURCES =
libtools_a_SOURCES =
nodist_libsensor_a_SOURCES =
nodist_libschema_a_SOURCES =
nodist_libtools_a_SOURCES =
EXTRA_PROGRAMS =
unit_tests =
script_tests =
CLEANFILES = $(nodist_libsensor_a_SOURCES) $(nodist_libschema_a_SOURCES) \
	$(nodist_libtools_a_SOURCES) $(EXTRA_PROGRAMS)
EXTRA_DIST = tools/embed

# The recipe for generated/NAME.c: its prerequisites, joined, as the array NAME.
EMBED = $(AM_V_GEN)$(MKDIR_P) generated && $(SHELL) $(srcdir)/tools/embed $@ $^

include sensor/part.mk
include sensor/file/part.mk
include sensor/live/part.mk
include sensor/tap/part.mk
include classify/part.mk
include classify/rules/part.mk
include schema/part.mk
include schema/inputs/part.mk
include schema/results/part.mk
include schema/reports/part.mk
include tools/part.mk
include tools/allow/part.mk
include tools/claims/part.mk
include tools/lab/part.mk
include tools/live/part.mk
include tools/read/part.mk
include tools/report/part.mk
include tools/results/part.mk
include tests/part.mk
include tests/unit/part.mk
include tests/fuzz/part.mk
include tests/bench/part.mk
include packaging/part.mk
