#include "tools/claims/claim_csv.h"

#include <stdlib.h>
#include <strings.h>

#include "sensor/base/buffer.h"

#define ROW_BYTES_MAX MIB

/* A row's cells, each ending in a NUL, and how far the splitting has come. */
struct cells {
	struct buffer text;
	bool quoted, started;
};

static void
split(struct cells *cells, const char *line, char separator)
{
	for (const char *at = line; *at != '\0'; at++) {
		if (*at == '"' && (cells->quoted ? at[1] != '"' : !cells->started)) {
			cells->quoted = !cells->quoted;
			cells->started = true;
		} else if (*at == separator && !cells->quoted) {
			buffer_add(&cells->text, "", 1);
			cells->started = false;
		} else {
			buffer_add(&cells->text, at, 1);
			cells->started |= *at != ' ';
			at += *at == '"' && cells->quoted;
		}
	}
	buffer_add(&cells->text, cells->quoted ? "\n" : "", 1);
}

/* The next cell, trimmed, or NULL after the last. `offset` starts at 0. */
static char *
next_cell(struct cells *cells, size_t *offset)
{
	char *cell;

	if (*offset >= cells->text.size)
		return NULL;
	cell = buffer_text(&cells->text) + *offset;
	*offset += strlen(cell) + 1;
	return text_trim(cell);
}

static bool
try_headings(const char *line, struct claim_csv *sheet)
{
	struct cells cells = {0};
	size_t offset = 0, column = 1;

	split(&cells, line, sheet->separator);
	for (const char *cell; (cell = next_cell(&cells, &offset)) != NULL; column++)
		if (strcasecmp(cell, "destination") == 0 && sheet->destination == 0)
			sheet->destination = column;
		else if (strcasecmp(cell, "outcome") == 0 && sheet->outcome == 0)
			sheet->outcome = column;
		else if (strcasecmp(cell, "text") == 0 ||
		    (strcasecmp(cell, "note") == 0 && sheet->text == 0))
			sheet->text = column;
	buffer_free(&cells.text);
	return sheet->destination != 0 && sheet->outcome != 0;
}

bool
claim_csv_read_headings(const char *line, struct claim_csv *out)
{
	for (const char *separator = ",;\t|"; *separator != '\0'; separator++) {
		*out = (struct claim_csv){.separator = *separator};
		if (try_headings(line, out))
			return true;
	}
	return false;
}

/* Such as "Total" or "Written on 3.11.", and not a host, or a row with another separator. */
static bool
is_remark(const char *cell)
{
	return strpbrk(cell, ".:") == NULL ||
	    (strchr(cell, ' ') != NULL && strpbrk(cell, ",;\t") == NULL);
}

static int
add_row(
    const struct claim_csv *sheet, struct cells *cells, struct account *account, struct error *err)
{
	const char *destination = "", *outcome = "", *text = NULL;
	size_t offset = 0, column = 1;
	bool blank = true;

	for (const char *cell; (cell = next_cell(cells, &offset)) != NULL; column++) {
		destination = column == sheet->destination ? cell : destination;
		outcome = column == sheet->outcome ? cell : outcome;
		text = column == sheet->text ? cell : text;
		/* Dashes alone are the rule under a Markdown table's headings. */
		blank &= cell[strspn(cell, "-:")] == '\0';
	}
	if (blank)
		return 0;
	if (strcasecmp(outcome, "outcome") == 0 || (*outcome == '\0' && is_remark(destination))) {
		account->skipped++;
		return 0;
	}
	return account_add_stated(account, destination, outcome, text, err);
}

int
claim_csv_read_row(const struct claim_csv *sheet, const char *line, struct text_file *file,
    struct account *account, struct error *err)
{
	size_t first_line = text_file_line(file);
	struct cells cells = {0};
	char *more;
	int status = 0, got = 1;

	split(&cells, line, sheet->separator);
	while (cells.quoted && cells.text.size < ROW_BYTES_MAX &&
	    (got = text_file_next(file, &more, err)) > 0)
		split(&cells, more, sheet->separator);
	if (got >= 0)
		status = cells.quoted
		    ? error_set(err, "a quoted cell is not closed, or is over 1 MiB")
		    : add_row(sheet, &cells, account, err);
	buffer_free(&cells.text);
	if (status != 0)
		return error_prefix(err, "%s:%zu", text_file_name(file), first_line);
	return got < 0 ? -1 : 0;
}
