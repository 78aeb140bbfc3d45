#include "classify/import/form.h"

#include <stdlib.h>

#include "classify/import/gh_aw_firewall.h"
#include "classify/input/yaml_value.h"
#include "sensor/base/memory.h"

#define IF_ANOTHER_FORM "; if this is another tool's file, " IMPORTER_FORMS

#define ADDRESS_OF(name) &(name),
static const struct importer *const importers[] = {IMPORTERS(ADDRESS_OF)};

/* Text copied from a chat or a manual often keeps its Markdown fence. */
static void
blank_fences(char *text)
{
	for (char *at = text; (at = strstr(at, "```")) != NULL; at += 3)
		if (at == text || at[-1] == '\n')
			memset(at, ' ', strcspn(at, "\n"));
}

/* The first line from here on that is no blank or comment. */
static const char *
next_line(const char *at)
{
	while (*(at += strspn(at, " \t\n")) == '#' || strncmp(at, "//", 2) == 0)
		at += strcspn(at, "\n");
	return at;
}

static const struct importer *
recognise_lines(const char *first)
{
	for (const char *line = first; *line != '\0'; line = next_line(line + strcspn(line, "\n")))
		for (size_t i = 0; i < COUNT_OF(importers); i++)
			if (importers[i]->recognises != NULL &&
			    importers[i]->recognises(line, line == first))
				return importers[i];
	return NULL;
}

static int
recognise_tree(struct import *import, const char *syntax, struct error *err)
{
	for (size_t i = 0; i < COUNT_OF(importers); i++)
		if (importers[i]->recognises_tree != NULL &&
		    importers[i]->recognises_tree(import->tree)) {
			import->importer = importers[i];
			return 0;
		}
	return error_set(
	    err, "%s: this %s holds no known allowlist; " IMPORTER_FORMS, import->name, syntax);
}

static bool
is_json(const char *first)
{
	return *first == '{' || strncmp(first, "/*", 2) == 0 ||
	    (*first == '[' && strchr("\"{]/", first[1 + strspn(first + 1, " \t\n")]) != NULL);
}

static int
recognise_json(struct import *import, struct error *err)
{
	size_t line = 1;

	json_value_blank_extras(import->text);
	if (json_value_parse(import->text, &import->tree, &line, err) != 0)
		return error_prefix(err, "%s:%zu", import->name, line);
	return recognise_tree(import, "JSON", err);
}

/* Whether it begins with a key of a mapping, which no row does. */
static bool
is_yaml(const char *first)
{
	const char *end;

	if (strncmp(first, "---", 3) == 0)
		first = next_line(first + strcspn(first, "\n"));
	first += strspn(first, "- ");
	end = first + strcspn(first, " \t\n:.");
	return end > first && *end == ':' && strchr(" \t\n", end[1]) != NULL;
}

static int
recognise_yaml(struct import *import, struct error *err)
{
	struct error fault;
	size_t line = 1;

	/* Markdown with front matter begins as YAML does. */
	if (yaml_value_parse(import->text, &import->tree, &line, &fault) != 0)
		return error_set(err, "%s:%zu: %s" IF_ANOTHER_FORM, import->name, line, fault.text);
	return recognise_tree(import, "YAML", err);
}

/* Last of all, since a list with a title and bullets is YAML too. */
static int
recognise_list(struct import *import, struct error *err)
{
	char *text = import->text;
	bool has_front_matter = strncmp(next_line(text), "---\n", 4) == 0;
	struct error as_list, as_yaml;
	bool had_rows;
	int status;

	import->importer = &list_importer;
	import->text = mem_string(text);
	status = list_importer.read(import, &as_list);
	free(import->text);
	import->text = text;
	if (status == 0)
		return 0;
	had_rows = import->rules.count > 0;
	rule_list_free(&import->rules);
	if (gh_aw_firewall_may_own(text)) {
		import->importer = &gh_aw_firewall_importer;
		import->is_guessed = true;
		return 0;
	}
	words_plain_spaces(text);
	if (is_yaml(next_line(text))) {
		if (recognise_yaml(import, &as_yaml) == 0)
			return 0;
		if (!had_rows)
			return error_set(err, "%s", as_yaml.text);
	}
	return error_set(
	    err, "%s%s", as_list.text, had_rows && !has_front_matter ? "" : IF_ANOTHER_FORM);
}

int
form_recognise(struct import *import, const char *from, struct error *err)
{
	const char *first;

	blank_fences(import->text);
	first = next_line(import->text);
	if (from != NULL && strcmp(from, gh_aw_firewall_importer.tool) != 0)
		return error_set(err,
		    "--from takes only gh-aw-firewall: every other form is known by its content");
	if (is_json(first))
		return recognise_json(import, err);
	if ((import->importer = recognise_lines(first)) != NULL)
		return 0;
	if (from == NULL)
		return recognise_list(import, err);
	import->importer = &gh_aw_firewall_importer;
	return is_yaml(first) ? recognise_yaml(import, err) : 0;
}
