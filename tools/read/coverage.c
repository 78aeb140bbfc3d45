#include "tools/read/coverage.h"

#include <inttypes.h>
#include <stdlib.h>

#include "sensor/base/buffer.h"

enum { FILES_NAMED = 4 };

char *
coverage_of_locals(const struct locals *locals)
{
	struct buffer text = {0};
	char prefix[PREFIX_TEXT_SIZE];

	for (size_t i = 0; i < locals->count; i++)
		buffer_printf(
		    &text, "%s%s", i > 0 ? ", " : "", prefix_format(&locals->prefixes[i], prefix));
	return buffer_text(&text);
}

static void
add_files(struct buffer *text, const struct capture_set *set)
{
	if (set->count > FILES_NAMED) {
		buffer_printf(text, "%zu capture files, %s to %s", set->count, set->files[0].name,
		    set->files[set->count - 1].name);
		return;
	}
	buffer_add_text(text, set->count == 1 ? "the capture in " : "the captures in ");
	for (size_t i = 0; i < set->count; i++)
		buffer_printf(text, "%s%s", i > 0 ? ", " : "", set->files[i].name);
}

static void
add_count(struct buffer *text, uint64_t count, const char *what)
{
	if (count > 0)
		buffer_printf(text, "; %" PRIu64 " frame%s %s", count, count == 1 ? "" : "s", what);
}

char *
coverage_of_read(const struct capture_set *set, const struct boundary *boundary)
{
	const struct boundary_tally *tally = boundary_tally(boundary);
	const struct locals *locals = boundary_locals(boundary);
	char *addresses = coverage_of_locals(locals);
	struct buffer text = {0};

	add_files(&text, set);
	if (locals->count > 0)
		buffer_printf(
		    &text, "; local host %s%s", addresses, locals->inferred ? " (inferred)" : "");
	else
		buffer_add_text(&text, "; directions as recorded");
	add_count(&text, tally->by_ground[GROUND_MAC], "placed by MAC address");
	add_count(&text, tally->between_locals, "between local addresses");
	add_count(&text, tally->foreign, "of other hosts, not judged");
	add_count(&text, tally->pflog, "from pflog");
	if (tally->stopped == 0 && tally->pflog == 0)
		buffer_add_text(&text, "; no record of what a firewall stopped");
	free(addresses);
	return buffer_text(&text);
}
