libtools_a_SOURCES += \
	tools/allow/canary_file.c \
	tools/allow/load.c tools/allow/load.h \
	tools/allow/text_file.c tools/allow/text_file.h

unit_tests += \
	tests/unit/test_text_file.c
