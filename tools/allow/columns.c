#include "tools/allow/columns.h"

#include <ctype.h>
#include <stdlib.h>

#include "classify/rules/fields.h"
#include "sensor/base/memory.h"
#include "sensor/facts.h"
#include "tools/allow/cells.h"
#include "tools/allow/import.h"

enum { PASSED_OVER = -1, SWITCH = -2 };

static int
field_of_heading(char *heading)
{
	static const char *const hosts[] = {"host", "hosts", "hostname", "host name", "domain",
	    "domains", "endpoint", "url", "fqdn", "ip", "ip address", "cidr", "target", NULL};
	static const char *const notes[] = {"notes", "comment", "description", "reason", NULL};
	static const char *const sources[] = {"from", "from cidr", "source", "src", NULL};
	static const char *const switches[] = {"action", "allow", "allowed", "deny", "denied",
	    "blocked", "enabled", "disabled", "active", "policy", "status", "verdict", NULL};

	for (char *at = heading; *at != '\0'; at++)
		*at = (char)(*at == '_' ? ' ' : tolower((uint8_t)*at));
	if (word_index(hosts, heading) >= 0)
		return FIELD_DESTINATION;
	if (strncmp(heading, "port", 4) == 0 || strstr(heading, " port") != NULL)
		return FIELD_PORTS;
	if (strcmp(heading, "protocol") == 0)
		return FIELD_PROTO;
	if (word_index(notes, heading) >= 0)
		return FIELD_NOTE;
	if (word_index(sources, heading) >= 0)
		return FIELD_FROM;
	return word_index(switches, heading) >= 0 ? SWITCH : word_index(field_words, heading);
}

static int *
find_column(struct columns *columns, int field, size_t first)
{
	for (size_t i = first; i < columns->count; i++)
		if (columns->fields[i] == field)
			return &columns->fields[i];
	return NULL;
}

int
columns_read_heading(struct columns *columns, const char *line, struct error *err)
{
	const char *rest_of_row = line + strcspn(line, ",;\t|");
	struct columns read = {.separator = *rest_of_row};
	char *copy;
	int *address;

	/* With one cell it is a title, even if that says "Hosts". */
	if (rest_of_row[strspn(rest_of_row, ",;\t| ")] == '\0' || strpbrk(line, ".:") != NULL)
		return 0;
	copy = mem_string(line);
	for (char *rest = copy; rest != NULL && read.count < COLUMNS_MAX;)
		read.fields[read.count++] =
		    field_of_heading(cells_next(&rest, read.separator));
	free(copy);
	if (find_column(&read, FIELD_DESTINATION, 0) == NULL) {
		if ((address = find_column(&read, FIELD_ADDRESS, 0)) == NULL)
			return 0;
		*address = FIELD_DESTINATION;
	}
	if (find_column(&read, SWITCH, 0) != NULL)
		return error_set(err,
		    "a column seems to say whether its row is allowed, and every row here would "
		    "be: "
		    "keep only the allowed rows, and remove that column");
	for (size_t i = 0; i < read.count; i++)
		if (read.fields[i] >= 0 && read.fields[i] != FIELD_NOTE &&
		    find_column(&read, read.fields[i], i + 1) != NULL)
			return error_set(err, "two columns give the %s: keep one of them",
			    field_words[read.fields[i]]);
	*columns = read;
	return 1;
}

static void
clean_ports(char *cell)
{
	size_t digits = strspn(cell, "0123456789");

	if (strcmp(cell + digits, ".0") == 0)
		cell[digits] = '\0';
	while ((cell = strchr(cell, ';')) != NULL)
		*cell = ',';
}

int
columns_read_row(
    const struct columns *columns, char *row, struct rule_list *rules, struct error *err)
{
	const char *fields[FIELD_COUNT] = {0};
	char *target = NULL;
	bool is_empty = true;
	struct rule rule;

	for (size_t i = 0; row != NULL; i++) {
		char *cell = cells_next(&row, columns->separator);

		if (*cell != '\0' && i >= columns->count)
			return error_set(err,
			    "more cells than headings: put quotes around a cell that holds '%c'",
			    columns->separator);
		if (*cell == '\0' || columns->fields[i] == PASSED_OVER)
			continue;
		if (columns->fields[i] == FIELD_PORTS)
			clean_ports(cell);
		if (columns->fields[i] == FIELD_DESTINATION)
			target = cell;
		fields[columns->fields[i]] = cell;
		is_empty = false;
	}
	if (is_empty)
		return 0;
	if ((target != NULL && fields[FIELD_PORTS] == NULL &&
	        fields_split_target(target, fields, err) != 0) ||
	    fields_to_rule(fields, &rule, err) != 0)
		return -1;
	return import_add(rules, &rule, err);
}
