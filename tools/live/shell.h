/* Command lines, written so that a shell reads them back as the same words. */
#ifndef TOOLS_LIVE_SHELL_H
#define TOOLS_LIVE_SHELL_H

#include "sensor/base/buffer.h"

/* Adds a word, behind a space unless it is the first. */
void shell_add_word(struct buffer *line, const char *word);
/* `words` ends in NULL. The caller frees the line. */
char *shell_line(char *const words[]);

#endif
