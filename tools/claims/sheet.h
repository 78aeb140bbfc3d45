/* Claims as a spreadsheet saves them: RFC 4180, with commas, semicolons, tabs or bars. */
#ifndef TOOLS_CLAIMS_SHEET_H
#define TOOLS_CLAIMS_SHEET_H

#include "tools/allow/text_file.h"
#include "tools/claims/account.h"

/* Columns count from 1, and 0 is one that is missing. */
struct sheet {
	char separator;
	size_t destination, outcome, text;
};

/* Whether the line is the row of headings. If so, `out` describes the rows below it. */
bool sheet_read_headings(const char *line, struct sheet *out);
/* Reads the row that begins with `line`, and takes more lines while a quoted cell is open. */
int sheet_read_row(const struct sheet *sheet, const char *line, struct text_file *file,
    struct account *account, struct error *err);

#endif
