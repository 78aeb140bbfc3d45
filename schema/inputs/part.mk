libschema_a_SOURCES += \
	schema/inputs/json_tree.c schema/inputs/json_tree.h \
	schema/inputs/lookups.c schema/inputs/lookups.h \
	schema/inputs/paths.c schema/inputs/paths.h

unit_tests += \
	tests/unit/test_json_tree.c
