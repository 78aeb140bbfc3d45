/* Tells the forms of allow file apart by their content, and holds what their readers share. */
#include "tools/allow/load.h"

#include <stdlib.h>

#include "classify/rules/fields.h"
#include "sensor/base/memory.h"
#include "tools/allow/import.h"
#include "tools/cli/term.h"

typedef int reader(struct import *import, struct error *err);

char *
import_next_line(char **rest)
{
	return *rest == NULL || **rest == '\0' ? NULL : text_trim(strsep(rest, "\n"));
}

int
import_add(struct rule_list *rules, struct rule *rule, struct error *err)
{
	if (rules->count < RULES_MAX) {
		rule_list_add(rules, rule);
		return 0;
	}
	rule_free(rule);
	return error_set(err, "the table is over the limit of %d rows", RULES_MAX);
}

int
import_host(const char *host, const char *proto, struct rule_list *rules, struct error *err)
{
	const char *fields[FIELD_COUNT] = {[FIELD_PROTO] = proto};
	char *copy = mem_string(host);
	struct rule rule;
	int status = -1;

	if (fields_split_target(text_trim(copy), fields, err) == 0 &&
	    fields_to_rule(fields, &rule, err) == 0)
		status = import_add(rules, &rule, err);
	free(copy);
	return status;
}

static bool
begins_with(const char *line, const char *word, const char *marks)
{
	size_t size = strlen(word);

	return strncmp(line, word, size) == 0 && line[size] != '\0' &&
	    strchr(marks, line[size]) != NULL;
}

static bool
is_json(const char *start)
{
	return *start == '{' ||
	    (*start == '[' && strchr("\"{]", start[1 + strspn(start + 1, " \t\n")]) != NULL);
}

/* [table], or key = value. An IPv6 address in brackets has a colon before any quote. */
static bool
is_toml(const char *line)
{
	size_t key = strcspn(line, " \t=#:;,/\n");
	const char *value = line + key + strspn(line + key, " \t");

	if (*line == '[')
		return strchr(":0123456789", line[1]) == NULL &&
		    line[strcspn(line, "]:\"\n")] != ':';
	return *value == '=' && strncmp(line, "sep=", 4) != 0 &&
	    (value > line + key || strchr("\"'[{", value[1]) != NULL);
}

static reader *
recognise(const char *text)
{
	bool is_first = true;

	for (const char *line = text; *(line += strspn(line, " \t\n")) != '\0';
	     line += strcspn(line, "\n")) {
		if (*line == '#' || strncmp(line, "//", 2) == 0)
			continue;
		if (is_first && is_json(line))
			return import_settings;
		if (is_first && is_toml(line))
			return import_codex;
		if (begins_with(line, "acl", " \t") || begins_with(line, "http_access", " \t"))
			return import_squid;
		if (begins_with(line, "allowed-endpoints", ":"))
			return import_workflow;
		is_first = false;
	}
	return import_list;
}

/* Text copied from a chat or a manual often keeps its Markdown fence. */
static void
blank_fences(char *text)
{
	for (char *at = text; (at = strstr(at, "```")) != NULL; at += 3)
		if (at == text || at[-1] == '\n')
			memset(at, ' ', strcspn(at, "\n"));
}

static int
load(struct text_file *file, bool may_open_files, struct rule_list *rules, struct error *err)
{
	struct import import = {
	    text_file_name(file), text_file_rest(file, err), may_open_files, {0}};
	int status = -1;

	if (import.text != NULL) {
		blank_fences(import.text);
		status = recognise(import.text)(&import, err);
	}
	if (status == 0 && rules->count + import.rules.count > RULES_MAX)
		status = error_set(
		    err, "%s: the table is over the limit of %d rows", import.name, RULES_MAX);
	if (status == 0 && text_file_guessed_line(file) != 0)
		term_note("%s:%zu: this is not UTF-8, and was read as Windows-1252", import.name,
		    text_file_guessed_line(file));
	if (status == 0 && import.rules.count == 0)
		term_note("warning: %s allows nothing", import.name);
	if (status == 0)
		rule_list_join(rules, &import.rules);
	rule_list_free(&import.rules);
	free(import.text);
	text_file_close(file);
	return status;
}

int
load_allow_file(const char *path, struct rule_list *rules, struct error *err)
{
	struct text_file *file = text_file_open(path, ALLOW_FILE_LIMITS, err);

	return file == NULL ? -1 : load(file, true, rules, err);
}

int
load_allow_bytes(const char *name, struct cursor bytes, struct rule_list *rules, struct error *err)
{
	return load(text_file_of(name, bytes, ALLOW_FILE_LIMITS), false, rules, err);
}
