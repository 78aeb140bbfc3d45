libschema_a_SOURCES += \
	schema/reports/audit.c schema/reports/audit.h \
	schema/reports/evidence.c schema/reports/evidence.h \
	schema/reports/scope.c schema/reports/scope.h

EXTRA_DIST += schema/reports/audit.sql schema/reports/packets.sql schema/reports/scope.sql \
	schema/reports/sections.sql schema/reports/traffic.sql
nodist_libschema_a_SOURCES += generated/reports_audit_sql.c generated/reports_packets_sql.c \
	generated/reports_scope_sql.c generated/reports_sections_sql.c
generated/reports_audit_sql.c: schema/reports/audit.sql
	$(EMBED)
generated/reports_packets_sql.c: schema/reports/packets.sql
	$(EMBED)
generated/reports_scope_sql.c: schema/reports/scope.sql
	$(EMBED)
generated/reports_sections_sql.c: schema/reports/traffic.sql schema/reports/sections.sql
	$(EMBED)
