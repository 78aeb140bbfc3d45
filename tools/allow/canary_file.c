/* Reads a canary file. No message and no label may give a value away. */
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "sensor/base/memory.h"
#include "tools/allow/load.h"
#include "tools/allow/text_file.h"
#include "tools/cli/term.h"

enum { LABEL_MAX = 64 };

static const struct text_limits limits = {16 * MIB, 64 * KIB};

struct canary_reader {
	struct text_file *file;
	struct canaries *set;
	char separator; /* between label and value: '=', unless a heading row shows another */
	bool value_first;
};

static bool
is_one_of(const char *word, size_t size, const char *const words[])
{
	for (; size > 0 && strchr(" \"", *word) != NULL; size--)
		word++;
	while (size > 0 && strchr(" \"", word[size - 1]) != NULL)
		size--;
	for (size_t i = 0; words[i] != NULL; i++)
		if (strlen(words[i]) == size && strncasecmp(word, words[i], size) == 0)
			return true;
	return false;
}

/* A row such as "Label;Value" says how those below it are laid out. */
static bool
take_heading(struct canary_reader *reader, const char *line)
{
	static const char *const labels[] = {"label", "name", "key", "id", NULL};
	static const char *const values[] = {"value", "canary", "secret", "token", NULL};
	size_t size = strcspn(line, "=;,\t");
	const char *second = line + size + (line[size] != '\0');
	bool value_first = is_one_of(line, size, values);

	if (value_first && *second == '\0')
		return true;
	if (!(value_first || is_one_of(line, size, labels)) ||
	    !is_one_of(second, strlen(second), value_first ? labels : values))
		return false;
	reader->separator = line[size];
	reader->value_first = value_first;
	return true;
}

/* Too short for a value, and a capitalised word: "Canaries". */
static bool
is_title(const char *line)
{
	return strlen(line) < CANARY_SIZE_MIN && isupper((uint8_t)line[0]) &&
	    line[strcspn(line, "0123456789=")] == '\0';
}

static char *
without_quotes(char *text)
{
	size_t size = strlen(text = text_trim(text));

	if (size < 2 || (*text != '"' && *text != '\'') || text[size - 1] != *text)
		return text;
	text[size - 1] = '\0';
	return text + 1;
}

static bool
is_label(const char *text, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (!isalnum((uint8_t)text[i]) && (uint8_t)text[i] < 0x80 &&
		    strchr(" \t_-./:()\"", text[i]) == NULL)
			return false;
	return size > 0 && size <= LABEL_MAX;
}

/* Whether the text before an '=' is more like the start of a secret than like a word. */
static bool
looks_random(const char *text, size_t size)
{
	size_t changes = 0;

	for (size_t i = 1; i < size; i++) {
		uint8_t before = (uint8_t)text[i - 1], here = (uint8_t)text[i];

		changes += (isalpha(before) && isdigit(here)) ||
		    (isdigit(before) && isalpha(here)) || (islower(before) && isupper(here));
	}
	return size >= CANARY_SIZE_MIN && changes >= 4 && changes * 4 >= size;
}

/* Where the label ends, or NULL if the whole line is a value, as base64 with its padding is. */
static char *
find_separator(const struct canary_reader *reader, char *line)
{
	char *mark = strchr(line, reader->separator);
	size_t size;

	if (reader->separator != '=')
		return mark;
	size = strcspn(line, "=;\t");
	mark = line + size;
	if (*mark == '\0' || !is_label(line, size) || looks_random(line, size))
		return NULL;
	if (*mark != '=' && strlen(mark + 1) < CANARY_SIZE_MIN)
		return NULL;
	/* TOKEN= with its value forgotten is no base64. */
	if (mark[strspn(mark, "=")] == '\0' && strlen(line) % 4 == 0 &&
	    strlen(line) >= CANARY_SIZE_MIN)
		return NULL;
	return mark;
}

static bool
reveals(const char *label, const char *value)
{
	for (size_t left = strlen(label); left >= CANARY_SIZE_MIN; left--, label++)
		if (memmem(value, strlen(value), label, CANARY_SIZE_MIN) != NULL)
			return true;
	return false;
}

static int
add_line(struct canary_reader *reader, char *line, struct error *err)
{
	char *mark = find_separator(reader, line), *value = line, *numbered;
	const char *label = "";
	int status;

	if (mark != NULL) {
		*mark = '\0';
		label = without_quotes(reader->value_first ? mark + 1 : line);
		value = reader->value_first ? line : mark + 1;
		label += strncmp(label, "export ", 7) == 0 ? 7 : 0;
	}
	value = without_quotes(value);
	if (strlen(value) < CANARY_SIZE_MIN)
		return error_set(err, "the value has %zu bytes, and a canary needs at least %d%s",
		    strlen(value), CANARY_SIZE_MIN,
		    mark != NULL ? "; if the whole line is the value, put LABEL= before it" : "");
	numbered = mem_printf("canary-%zu", canaries_count(reader->set) + 1);
	status =
	    canaries_add(reader->set, *label == '\0' || reveals(label, value) ? numbered : label,
	        cur_make(value, strlen(value)), err);
	free(numbered);
	return status;
}

static int
take_line(struct canary_reader *reader, char *line, struct error *err)
{
	size_t size = strlen(line);

	/* A spreadsheet fills short rows up with separators. */
	while (size > 0 && strchr(" \t;,", line[size - 1]) != NULL &&
	    (size > CANARY_SIZE_MIN || strcspn(line, ";,") < CANARY_SIZE_MIN))
		line[--size] = '\0';
	line = text_trim(line);
	if (*line == '\0' ||
	    (*line == '#' &&
	        (strpbrk(line, " \t=") != NULL || size < CANARY_SIZE_MIN ||
	            line[strspn(line, "#-")] == '\0')))
		return 0;
	if (canaries_count(reader->set) == 0 && (take_heading(reader, line) || is_title(line)))
		return 0;
	if (text_file_guessed_line(reader->file) == text_file_line(reader->file))
		return error_set(err,
		    "this line is not UTF-8, so the bytes to search for are unclear: save the file "
		    "as "
		    "UTF-8");
	return add_line(reader,
	    *line == '"' && strchr(line + 1, '"') == line + strlen(line) - 1 ? without_quotes(line)
	                                                                     : line,
	    err);
}

struct canaries *
load_canary_file(const char *path, struct error *err)
{
	struct canary_reader reader = {.file = text_file_open(path, limits, err), .separator = '='};
	char *line;
	int status;

	if (reader.file == NULL)
		return NULL;
	reader.set = canaries_new();
	while ((status = text_file_next(reader.file, &line, err)) > 0)
		if (take_line(&reader, line, err) != 0) {
			status = text_file_blame(reader.file, err);
			break;
		}
	if (status == 0 && canaries_count(reader.set) == 0)
		status = error_set(err, "%s holds no canary: write one LABEL=VALUE a line",
		    text_file_name(reader.file));
	text_file_close(reader.file);
	if (status == 0)
		return reader.set;
	canaries_free(reader.set);
	return NULL;
}
