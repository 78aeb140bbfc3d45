#include "sensor/proto/reassembly.h"

#include <stdlib.h>

#include "sensor/base/memory.h"

struct stream_piece {
	struct stream_piece *next;
	int64_t offset;
	uint32_t size, missing;
	uint8_t data[];
};

/* Records are forgotten whole, so one that is past this size takes no further bytes. */
#define RECORD_FULL (STREAM_HISTORY_MAX / 8)
#define RECORD_USUAL_MAX (RECORD_FULL + 2 * KIB)
/* What a record counts for in the history's size, beside its bytes. */
enum { RECORD_CHARGE = 16 };

/* Bytes that were inspected, one behind the other. */
struct stream_record {
	struct stream_record *next;
	int64_t offset;
	uint32_t size, capacity;
	uint8_t data[];
};

static int64_t
end_of(const struct stream_record *record)
{
	return record->offset + record->size;
}

static void
drop_oldest(struct stream_history *history)
{
	struct stream_record *record = history->oldest;

	history->oldest = record->next;
	if (history->before_newest == record)
		history->before_newest = NULL;
	if (history->newest == record)
		history->newest = NULL;
	history->size -= RECORD_CHARGE + record->size;
	history->footprint -= sizeof *record + record->capacity;
	free(record);
}

static void
forget_older_half(struct stream *stream)
{
	struct stream_history *history = &stream->history;

	while (history->oldest != NULL && history->size > STREAM_HISTORY_MAX / 2 &&
	    (!stream->keeps_flight || end_of(history->oldest) <= stream->acknowledged ||
	        history->size > STREAM_IN_FLIGHT_MAX)) {
		stream->forgotten = end_of(history->oldest);
		drop_oldest(history);
	}
	history->limit = history->size + history->size / 2;
}

static void
link_newest(struct stream_history *history, struct stream_record *record)
{
	*(history->before_newest != NULL ? &history->before_newest->next : &history->oldest) =
	    history->newest = record;
}

static void
begin_record(struct stream_history *history, int64_t offset, size_t capacity)
{
	struct stream_record *record = mem_alloc(sizeof *record + capacity);

	*record = (struct stream_record){NULL, offset, 0, (uint32_t)capacity};
	history->before_newest = history->newest;
	link_newest(history, record);
	history->size += RECORD_CHARGE;
	history->footprint += sizeof *record + capacity;
}

static void
widen_newest(struct stream_history *history, size_t needed)
{
	struct stream_record *record = history->newest;
	size_t capacity = GREATER(needed, LESSER(2 * (size_t)record->capacity, RECORD_USUAL_MAX));

	history->footprint += capacity - record->capacity;
	record->capacity = (uint32_t)capacity;
	link_newest(history, mem_resize(record, sizeof *record + capacity, 1));
}

static void
remember(struct stream *stream, struct cursor data)
{
	struct stream_history *history = &stream->history;

	if (history->size >= GREATER(STREAM_HISTORY_MAX, history->limit))
		forget_older_half(stream);
	if (history->newest == NULL || end_of(history->newest) != stream->next)
		begin_record(history, stream->next, data.left);
	else if (history->newest->size > RECORD_FULL)
		begin_record(history, stream->next, GREATER(data.left, RECORD_USUAL_MAX));
	else if (history->newest->size + data.left > history->newest->capacity)
		widen_newest(history, history->newest->size + data.left);
	memcpy(history->newest->data + history->newest->size, data.at, data.left);
	history->newest->size += (uint32_t)data.left;
	history->size += data.left;
}

static void
compare_with_history(struct stream *stream, int64_t offset, struct cursor data)
{
	int64_t end = offset + (int64_t)data.left;

	if (GREATER(offset, stream->acknowledged) < LESSER(end, stream->forgotten))
		stream->unchecked = true;
	stream->stale |= offset < stream->forgotten;
	for (const struct stream_record *record = stream->history.oldest;
	     record != NULL && record->offset < end; record = record->next) {
		int64_t from = GREATER(offset, record->offset), to = LESSER(end, end_of(record));

		if (from < to &&
		    memcmp(data.at + (from - offset), record->data + (from - record->offset),
		        (size_t)(to - from)) != 0)
			stream->conflict = true;
	}
}

static void
skip_to(struct stream *stream, int64_t offset, const struct stream_reader *reader)
{
	if (offset <= stream->next)
		return;
	reader->hole(reader->context, (uint64_t)(offset - stream->next));
	stream->next = offset;
}

static void
deliver(struct stream *stream, int64_t offset, struct cursor data, uint32_t missing,
    const struct stream_reader *reader)
{
	int64_t end = offset + (int64_t)data.left + missing;

	skip_to(stream, offset, reader);
	if (offset < stream->next)
		compare_with_history(
		    stream, offset, cur_take_up_to(&data, (size_t)(stream->next - offset)));
	while (data.left > 0) {
		struct cursor taken = data;
		bool inspected = reader->bytes(reader->context, &data);

		taken.left -= data.left;
		if (inspected && taken.left > 0)
			remember(stream, taken);
		stream->next += (int64_t)taken.left;
	}
	skip_to(stream, end, reader);
}

static bool
is_reachable(const struct stream *stream, int64_t offset, const struct stream_reader *reader)
{
	return offset <= stream->next ||
	    (reader->unwanted != NULL &&
	        (uint64_t)(offset - stream->next) <= reader->unwanted(reader->context));
}

static void
deliver_first_waiting(struct stream *stream, const struct stream_reader *reader)
{
	struct stream_piece *piece = stream->waiting;

	stream->waiting = piece->next;
	stream->waiting_bytes -= sizeof *piece + piece->size;
	stream->waiting_pieces--;
	deliver(stream, piece->offset, cur_make(piece->data, piece->size), piece->missing, reader);
	free(piece);
}

static void
hold(struct stream *stream, int64_t offset, struct cursor data, uint32_t missing)
{
	struct stream_piece *piece = mem_alloc(sizeof *piece + data.left),
	                    **link = &stream->waiting;

	if (*link != NULL && stream->last_waiting->offset <= offset)
		link = &stream->last_waiting->next;
	while (*link != NULL && (*link)->offset <= offset)
		link = &(*link)->next;
	*piece = (struct stream_piece){*link, offset, (uint32_t)data.left, missing};
	if (data.left > 0)
		memcpy(piece->data, data.at, data.left);
	*link = piece;
	if (piece->next == NULL)
		stream->last_waiting = piece;
	stream->waiting_bytes += sizeof *piece + data.left;
	stream->waiting_pieces++;
}

void
stream_add(struct stream *stream, int64_t offset, struct cursor data, uint32_t missing,
    const struct stream_reader *reader)
{
	if (is_reachable(stream, offset, reader))
		deliver(stream, offset, data, missing, reader);
	else
		hold(stream, offset, data, missing);
	while (stream->waiting != NULL &&
	    (is_reachable(stream, stream->waiting->offset, reader) ||
	        stream->waiting_bytes > STREAM_WAITING_BYTES_MAX ||
	        stream->waiting_pieces > STREAM_WAITING_PIECES_MAX)) {
		stream->overflowed |= !is_reachable(stream, stream->waiting->offset, reader);
		deliver_first_waiting(stream, reader);
	}
}

void
stream_flush(struct stream *stream, int64_t end, const struct stream_reader *reader)
{
	while (stream->waiting != NULL)
		deliver_first_waiting(stream, reader);
	skip_to(stream, end, reader);
}

void
stream_forget(struct stream *stream)
{
	while (stream->history.oldest != NULL)
		drop_oldest(&stream->history);
	stream->history.limit = 0;
}

size_t
stream_footprint(const struct stream *stream)
{
	return stream->waiting_bytes + stream->history.footprint;
}

void
stream_free(struct stream *stream)
{
	while (stream->waiting != NULL) {
		struct stream_piece *piece = stream->waiting;

		stream->waiting = piece->next;
		free(piece);
	}
	stream_forget(stream);
}
