libtools_a_SOURCES += \
	tools/allow/canary_file.c \
	tools/allow/cells.c tools/allow/cells.h \
	tools/allow/columns.c tools/allow/columns.h \
	tools/allow/edit.c \
	tools/allow/explain.c \
	tools/allow/import.h \
	tools/allow/import_codex.c \
	tools/allow/import_line.c \
	tools/allow/import_list.c \
	tools/allow/import_settings.c \
	tools/allow/import_squid.c \
	tools/allow/list.c \
	tools/allow/load.c tools/allow/load.h \
	tools/allow/plan.c tools/allow/plan.h \
	tools/allow/prepare.c \
	tools/allow/propose.c tools/allow/propose.h \
	tools/allow/squid_conf.c tools/allow/squid_conf.h \
	tools/allow/suggest.c \
	tools/allow/system_resolver.c tools/allow/system_resolver.h \
	tools/allow/text_file.c tools/allow/text_file.h \
	tools/allow/toml.c tools/allow/toml.h

unit_tests += \
	tests/unit/test_text_file.c \
	tests/unit/test_allow_file.c \
	tests/unit/test_system_resolver.c

script_tests += \
	tests/replay/test_allow.py \
	tests/replay/test_canary_file.py \
	tests/replay/test_explain.py \
	tests/replay/test_suggest.py
