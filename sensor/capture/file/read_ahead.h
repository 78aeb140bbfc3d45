/* Reads a supply on another thread, which takes the kernel's copying and gzip off the main one. */
#ifndef SENSOR_CAPTURE_FILE_READ_AHEAD_H
#define SENSOR_CAPTURE_FILE_READ_AHEAD_H

#include "sensor/capture/file/byte_supply.h"

#define READ_AHEAD_BLOCK_SIZE (512 * KIB)
/* So many bytes before each block are the caller's, for the start of a record that it goes on. */
#define READ_AHEAD_HEADROOM (16 * KIB)

/*
 * Goes on from where `supply` stands, and the caller may then only close that, after the stop.
 * Returns NULL if there is no thread to be had, or one is at work for another supply.
 */
struct read_ahead *read_ahead_start(const struct byte_supply *supply);
/*
 * Gives back the last block, and waits for the next. `supply` becomes as it stood behind that.
 * There is no block after one behind which it is no longer open.
 */
uint8_t *read_ahead_next(struct read_ahead *ahead, size_t *size, struct byte_supply *supply);
/* Takes NULL too. */
void read_ahead_stop(struct read_ahead *ahead);

#endif
