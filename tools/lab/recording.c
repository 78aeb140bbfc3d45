#include "tools/lab/recording.h"

/* The attempts' files, joined: each is one pcapng section. */
extern const unsigned char demo_recording[];
extern const size_t demo_recording_size;

enum { SECTION_HEADER = 0x0a0d0d0a, LITTLE_ENDIAN_MARK = 0x4d, MARK_OFFSET = 8 };

struct cursor
recording_of(unsigned attempt)
{
	struct cursor rest = cur_make(demo_recording, demo_recording_size), found = {0};
	bool little_endian = rest.left > MARK_OFFSET && rest.at[MARK_OFFSET] == LITTLE_ENDIAN_MARK;

	for (unsigned section = 0;;) {
		struct cursor head = rest, block;
		uint32_t type, size;

		if (!cur_u32(&head, &type) || !cur_u32_in(&head, little_endian, &size) ||
		    size == 0 || !cur_take(&rest, size, &block))
			return found;
		section += type == SECTION_HEADER;
		if (section == attempt)
			found = cur_make(found.left > 0 ? found.at : block.at, found.left + size);
	}
}
