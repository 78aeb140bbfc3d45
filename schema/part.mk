libschema_a_SOURCES += \
	schema/store/dbfile.c schema/store/dbfile.h \
	schema/store/migrate.c schema/store/migrate.h \
	schema/store/query.h \
	schema/store/rows.c schema/store/rows.h \
	schema/store/runs.c schema/store/runs.h \
	schema/store/sql.c schema/store/sql.h \
	schema/store/store.c schema/store/store.h \
	schema/store/writer.c schema/store/writer.h

schema_v1_files = schema/v1/1-runs.sql schema/v1/2-flows.sql schema/v1/3-paths.sql \
	schema/v1/4-attempts.sql schema/v1/5-claims.sql
EXTRA_DIST += $(schema_v1_files)
nodist_libschema_a_SOURCES += generated/schema_v1.c
generated/schema_v1.c: $(schema_v1_files)
	$(EMBED)
if WITH_LINUX
script_tests += tests/live/test_store.py
endif
