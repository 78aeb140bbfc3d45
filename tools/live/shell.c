#include "tools/live/shell.h"

#include <string.h>

static const char plain[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_";

void
shell_add_word(struct buffer *line, const char *word)
{
	if (line->size > 0)
		buffer_add_text(line, " ");
	if (*word != '\0' && word[strspn(word, plain)] == '\0') {
		buffer_add_text(line, word);
		return;
	}
	buffer_add_text(line, "'");
	for (; *word != '\0'; word++)
		if (*word == '\'')
			buffer_add_text(line, "'\\''");
		else
			buffer_add(line, word, 1);
	buffer_add_text(line, "'");
}

char *
shell_line(char *const words[])
{
	struct buffer line = {0};

	for (; *words != NULL; words++)
		shell_add_word(&line, *words);
	return buffer_text(&line);
}
