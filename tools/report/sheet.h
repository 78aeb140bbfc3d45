/* A table of the report as people see it: only the columns that say something, in plain words. */
#ifndef TOOLS_REPORT_SHEET_H
#define TOOLS_REPORT_SHEET_H

#include "tools/report/model.h"

/* Its text is not yet escaped for any format. */
struct entry {
	char *text; /* NULL for no value */
	enum field_kind kind;
	enum tone tone;
};

enum { SHEET_COLUMNS_MAX = 32, SHEET_DEFINITIONS_MAX = 16 };

struct sheet {
	const struct section *section;
	struct field fields[SHEET_COLUMNS_MAX];
	struct entry *entries; /* row by row */
	size_t columns, rows;
	char *footnote; /* says how many rows were left out, or NULL */
	const struct definition *definitions[SHEET_DEFINITIONS_MAX];
	size_t definition_count;
};

/* False if the section is not shown. `narrow` is for terminals. The report must outlast it. */
bool sheet_make(const struct report *report, enum section_id id, bool narrow, struct sheet *out);
void sheet_free(struct sheet *sheet);

#endif
