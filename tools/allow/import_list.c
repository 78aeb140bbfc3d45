/* Files of one row a line: our own syntax, plain lists, spreadsheets, and a workflow's list. */
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "sensor/base/memory.h"
#include "sensor/facts.h"
#include "tools/allow/cells.h"
#include "tools/allow/columns.h"
#include "tools/allow/import.h"
#include "tools/cli/term.h"

enum { TITLE_LINES_MAX = 4 };

struct list_reader {
	struct import *import;
	char *rest;
	size_t number;
	struct columns columns;
	size_t titles[TITLE_LINES_MAX], title_count;
	struct error first_title; /* why it is no row */
};

/* Capitalised prose, with nothing in it that could be a mistyped keyword, name or address. */
static bool
is_title(const char *line)
{
	static const char *const headings[] = {
	    "host", "hosts", "domain", "domains", "destination", NULL};

	if (word_index(headings, line) >= 0)
		return true;
	line += *line == '"';
	if (!isupper((uint8_t)*line) && (uint8_t)*line < 0x80)
		return false;
	for (const char *at = line; (at = strpbrk(at, ".:")) != NULL; at++)
		if (isalnum((uint8_t)at[1]))
			return false;
	return import_near_keyword(line) == NULL && strncasecmp(line, "den", 3) != 0 &&
	    strcasestr(line, "block") == NULL;
}

static bool
is_filler(const char *line)
{
	return line[strspn(line, ",;|-=\" \t")] == '\0' || *line == '#' ||
	    strncmp(line, "//", 2) == 0 || (strncmp(line, "sep=", 4) == 0 && strlen(line) <= 5);
}

/* A row of cells goes on past a newline within quotes. */
static int
read_cells(struct list_reader *reader, struct error *err)
{
	char *row = reader->rest, *end = row + strcspn(row, "\n");
	bool open = *row != '#' && cells_left_open(row, reader->columns.separator, false);
	size_t further = 0;

	for (; open && *end != '\0'; end += 1 + strcspn(end + 1, "\n"), further++)
		open = cells_left_open(end + 1, reader->columns.separator, true);
	if (open)
		return error_set(err, "a quoted cell is not closed");
	reader->rest = end + (*end != '\0');
	*end = '\0';
	if (!is_filler(row) &&
	    columns_read_row(&reader->columns, row, &reader->import->rules, err) != 0)
		return -1;
	reader->number += further;
	return 0;
}

static int
read_line(struct list_reader *reader, char *line, struct error *err)
{
	struct rule_list *rules = &reader->import->rules;
	size_t size = strlen(line);
	int heading;

	if (is_filler(line) || *line == ';')
		return 0;
	if (rules->count == 0 && (heading = columns_read_heading(&reader->columns, line, err)) != 0)
		return heading < 0 ? -1 : 0;
	/* A spreadsheet fills short rows up with separators, and a list may have bullets. */
	while (size > 0 && strchr(";, \t", line[size - 1]) != NULL)
		line[--size] = '\0';
	if (import_line(line + (strncmp(line, "- ", 2) == 0), rules, err) == 0)
		return 0;
	if (rules->count > 0 || reader->title_count == TITLE_LINES_MAX || !is_title(line))
		return -1;
	if (reader->title_count == 0)
		reader->first_title = *err;
	reader->titles[reader->title_count++] = reader->number;
	return 0;
}

int
import_list(struct import *import, struct error *err)
{
	struct list_reader reader = {.import = import, .rest = import->text};
	int status = 0;

	while (status == 0 && reader.rest != NULL && *reader.rest != '\0') {
		reader.number++;
		if (reader.columns.separator == '\0')
			status = read_line(&reader, import_next_line(&reader.rest), err);
		else
			status = read_cells(&reader, err);
	}
	if (status != 0)
		return error_prefix(err, "%s:%zu", import->name, reader.number);
	if (import->rules.count == 0 && reader.title_count > 0)
		return error_set(
		    err, "%s:%zu: %s", import->name, reader.titles[0], reader.first_title.text);
	for (size_t i = 0; i < reader.title_count; i++)
		term_note("%s:%zu: passed over as a title", import->name, reader.titles[i]);
	return 0;
}

static int
add_endpoints(char *list, struct rule_list *rules, struct error *err)
{
	char *word;

	list[strcspn(list, "#")] = '\0';
	while ((word = strsep(&list, " \t\"'")) != NULL) {
		char *endpoint;
		int status;

		if (word[strspn(word, ">|+-")] == '\0')
			continue;
		endpoint = mem_printf("%s%s", word, strchr(word, ':') == NULL ? ":443" : "");
		status = import_host(endpoint, "tcp", rules, err);
		free(endpoint);
		if (status != 0)
			return -1;
	}
	return 0;
}

int
import_workflow(struct import *import, struct error *err)
{
	static const char key[] = "allowed-endpoints:";
	size_t key_indent = 0, number = 0;
	bool seen = false, inside = false;
	int status = 0;

	for (char *rest = import->text; status == 0 && rest != NULL && *rest != '\0';) {
		size_t indent = strspn(rest, " \t");
		char *line = import_next_line(&rest);

		number++;
		inside = inside && (indent > key_indent || *line == '\0');
		if (strncmp(line, key, sizeof key - 1) == 0) {
			if (seen)
				return error_set(err,
				    "%s:%zu: a second list of endpoints, for another job: copy the "
				    "one "
				    "that applies into a file of its own",
				    import->name, number);
			seen = inside = true;
			key_indent = indent;
			line += sizeof key - 1;
		}
		status = inside ? add_endpoints(line, &import->rules, err) : 0;
	}
	return status == 0 ? 0 : error_prefix(err, "%s:%zu", import->name, number);
}
