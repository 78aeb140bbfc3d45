/*
 * The bytes of one capture, from a file or from memory, with gzip undone. A supply reads by offset,
 * so several can pass over one descriptor at once.
 */
#ifndef SENSOR_CAPTURE_FILE_BYTE_SUPPLY_H
#define SENSOR_CAPTURE_FILE_BYTE_SUPPLY_H

#include "sensor/base/cursor.h"

/* Past the allowance, gzip may give at most this many bytes for each that it was given. */
#define GZIP_ALLOWANCE (UINT64_C(1) << 30)
enum { GZIP_RATIO_MAX = 200 };

/* Where the stored bytes are. The caller keeps the memory. */
struct byte_origin {
	int fd; /* a regular file, or -1 for `memory` */
	uint64_t offset;
	struct cursor memory;
	bool close_fd; /* with the supply; otherwise the caller keeps it */
};

enum byte_supply_state {
	BYTES_OPEN,
	BYTES_ENDED,
	BYTES_GZIP_CUT,
	BYTES_GZIP_CORRUPT,
	BYTES_GZIP_LIMIT,
	BYTES_FAILED, /* see `error_number` */
};

struct byte_supply {
	enum byte_supply_state state;
	int error_number;
	uint64_t stored_read, produced; /* bytes before and after gzip */
	struct byte_origin origin;
	struct gunzip *gunzip; /* NULL unless the bytes are gzip */
};

bool byte_supply_is_gzip(struct cursor start);
void byte_supply_open(struct byte_supply *supply, struct byte_origin origin);
void byte_supply_close(struct byte_supply *supply);
/* Returns how many bytes it wrote. If they are fewer than `least`, `state` says why. */
size_t byte_supply_read(struct byte_supply *supply, uint8_t *out, size_t least, size_t most);

#endif
