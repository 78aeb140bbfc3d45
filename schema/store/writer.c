#include "schema/store/writer.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "schema/store/batch.h"
#include "schema/store/sql.h"
#include "sensor/base/buffer.h"
#include "sensor/base/memory.h"
#include "sensor/base/thread.h"

#define BATCH_SIZE (512 * KIB)

struct writer {
	struct store *st;
	struct batch_statements *statements;
	size_t statement_count, queue_max;
	pthread_t thread;

	/* The producer's. */
	struct buffer filling;
	/* For each parameter of each statement, where its last item is in `filling`; or 0. */
	size_t (*latest)[BATCH_PARAMETERS_MAX];
	size_t *of_row;
	uint8_t parameter;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct buffer queued;
	bool writing, stopping;

	atomic_bool failed;
	struct error failure;
};

/* A value that repeats the last one in this batch is left out. */
static inline void
put(struct writer *writer, enum batch_tag tag, int64_t word, struct cursor bytes)
{
	const struct batch_item item = {(uint8_t)tag, ++writer->parameter, word};
	size_t *latest = &writer->of_row[item.parameter];
	const struct batch_item *last = (const void *)(writer->filling.data + *latest);
	uint8_t *at;

	if (last->tag == tag && last->word == word &&
	    (bytes.left == 0 || memcmp(last + 1, bytes.at, bytes.left) == 0))
		return;
	*latest = writer->filling.size;
	at = buffer_extend(&writer->filling, sizeof item + bytes.left);
	memcpy(at, &item, sizeof item);
	if (bytes.left > 0)
		memcpy(at + sizeof item, bytes.at, bytes.left);
}

/* A batch begins with such an item, so the one at 0 matches no value. */
void
writer_row(struct writer *writer, size_t statement)
{
	buffer_add(&writer->filling, &(struct batch_item){TAG_ROW, 0, (int64_t)statement},
	    sizeof(struct batch_item));
	writer->of_row = writer->latest[statement];
	writer->parameter = 0;
}

void
writer_value(struct writer *writer, struct sql_value value)
{
	if (value.type == VALUE_TEXT) {
		size_t size = strlen(value.text);

		put(writer, TAG_TEXT, (int64_t)size, cur_make(value.text, size));
	} else {
		put(writer, value.type == VALUE_NUMBER ? TAG_INT : TAG_NULL, value.number,
		    cur_make(NULL, 0));
	}
}

void
writer_blob(struct writer *writer, struct cursor bytes)
{
	put(writer, TAG_BLOB, (int64_t)bytes.left, bytes);
}

/* What it then copies out of the log is not left for the run's end, when the user waits for it. */
static bool
has_time_to_spare(struct writer *writer)
{
	bool is_idle;

	pthread_mutex_lock(&writer->lock);
	is_idle = writer->queued.size == 0 && !writer->stopping;
	pthread_mutex_unlock(&writer->lock);
	return is_idle;
}

static void *
writer_main(void *context)
{
	struct writer *writer = context;
	struct buffer batch = {0};
	size_t unsynced = 0;

	pthread_mutex_lock(&writer->lock);
	while (!writer->stopping || writer->queued.size > 0) {
		struct buffer spare = batch;

		if (writer->queued.size == 0) {
			pthread_cond_wait(&writer->changed, &writer->lock);
			continue;
		}
		batch = writer->queued;
		writer->queued = spare;
		writer->writing = true;
		pthread_cond_broadcast(&writer->changed);
		pthread_mutex_unlock(&writer->lock);
		if (!writer->failed &&
		    batch_store(writer->statements, cur_make(batch.data, batch.size),
		        &writer->failure) != 0) {
			store_rollback(writer->st);
			writer->failed = true;
		}
		unsynced += batch.size;
		batch.size = 0;
		if (unsynced >= BATCH_SIZE && has_time_to_spare(writer)) {
			store_checkpoint(writer->st);
			unsynced = 0;
		}
		pthread_mutex_lock(&writer->lock);
		writer->writing = false;
		pthread_cond_broadcast(&writer->changed);
	}
	pthread_mutex_unlock(&writer->lock);
	buffer_free(&batch);
	return NULL;
}

static void
free_writer(struct writer *writer)
{
	batch_statements_free(writer->statements);
	pthread_mutex_destroy(&writer->lock);
	pthread_cond_destroy(&writer->changed);
	buffer_free(&writer->filling);
	buffer_free(&writer->queued);
	free(writer->latest);
	free(writer);
}

struct writer *
writer_start(
    struct store *st, char *const statements[], size_t count, size_t queue_max, struct error *err)
{
	struct writer *writer = mem_zeroed(1, sizeof *writer);
	int status = 0, cause;

	writer->st = st;
	writer->latest = mem_zeroed(count, sizeof *writer->latest);
	writer->statement_count = count;
	writer->queue_max = queue_max;
	pthread_mutex_init(&writer->lock, NULL);
	pthread_cond_init(&writer->changed, NULL);
	if ((writer->statements = batch_prepare(st, statements, count, err)) == NULL)
		status = -1;
	if (status == 0 && (cause = thread_start(&writer->thread, writer_main, writer)) != 0)
		status = error_set(err, "starting the writer thread: %s", strerror(cause));
	if (status == 0)
		return writer;
	free_writer(writer);
	return NULL;
}

/* The producer's, with the lock held. */
static void
await_writer(struct writer *writer)
{
	store_hurry(writer->st, true);
	pthread_cond_wait(&writer->changed, &writer->lock);
	store_hurry(writer->st, false);
}

void
writer_flush(struct writer *writer)
{
	if (writer->filling.size == 0)
		return;
	pthread_mutex_lock(&writer->lock);
	while (writer->queued.size >= writer->queue_max)
		await_writer(writer);
	buffer_add(&writer->queued, writer->filling.data, writer->filling.size);
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	writer->filling.size = 0;
	memset(writer->latest, 0, writer->statement_count * sizeof *writer->latest);
}

void
writer_boundary(struct writer *writer)
{
	if (writer->filling.size >= BATCH_SIZE)
		writer_flush(writer);
}

void
writer_sync(struct writer *writer)
{
	writer_flush(writer);
	pthread_mutex_lock(&writer->lock);
	while (writer->queued.size > 0 || writer->writing)
		await_writer(writer);
	pthread_mutex_unlock(&writer->lock);
}

bool
writer_failed(const struct writer *writer)
{
	return writer->failed;
}

int
writer_stop(struct writer *writer, struct error *err)
{
	bool failed;

	writer_flush(writer);
	pthread_mutex_lock(&writer->lock);
	writer->stopping = true;
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	pthread_join(writer->thread, NULL);
	failed = writer->failed;
	if (failed)
		*err = writer->failure;
	free_writer(writer);
	return failed ? -1 : 0;
}
