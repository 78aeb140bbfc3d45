libtools_a_SOURCES += \
	tools/allow/canary_file.c \
	tools/allow/edit.c \
	tools/allow/import.h \
	tools/allow/import_codex.c \
	tools/allow/import_line.c \
	tools/allow/import_list.c \
	tools/allow/import_settings.c \
	tools/allow/import_squid.c \
	tools/allow/list.c \
	tools/allow/load.c tools/allow/load.h \
	tools/allow/prepare.c \
	tools/allow/sheet.c tools/allow/sheet.h \
	tools/allow/squid_conf.c tools/allow/squid_conf.h \
	tools/allow/system_resolver.c tools/allow/system_resolver.h \
	tools/allow/text_file.c tools/allow/text_file.h \
	tools/allow/toml.c tools/allow/toml.h

unit_tests += \
	tests/unit/test_text_file.c \
	tests/unit/test_allow_file.c \
	tests/unit/test_system_resolver.c

script_tests += \
	tests/replay/test_allow.py
