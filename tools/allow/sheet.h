/* An allow list as a spreadsheet saves it: a heading row, and cells below it. */
#ifndef TOOLS_ALLOW_SHEET_H
#define TOOLS_ALLOW_SHEET_H

#include "classify/rules/rule.h"

enum { SHEET_COLUMNS_MAX = 64 };

struct sheet {
	char separator; /* 0 until a heading was read */
	size_t columns;
	int fields[SHEET_COLUMNS_MAX]; /* enum field, or -1 for a column that is passed over */
};

/* Returns 1 if the line is a heading row, and then sets up the sheet; else 0, or -1. */
int sheet_read_heading(struct sheet *sheet, const char *line, struct error *err);
/* Adds the row's rule, unless the row is empty. The row is cut up. */
int sheet_read_row(
    const struct sheet *sheet, char *row, struct rule_list *rules, struct error *err);

#endif
