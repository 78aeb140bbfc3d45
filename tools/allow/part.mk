libtools_a_SOURCES += \
	tools/allow/load.h \
	tools/allow/text_file.c tools/allow/text_file.h
unit_tests += tests/unit/test_text_file.c
