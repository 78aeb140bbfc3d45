#include "sensor/capture/file/read_ahead.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "sensor/base/memory.h"
#include "sensor/base/thread.h"

enum { BLOCK_COUNT = 4 };

struct block {
	struct byte_supply supply;
	size_t size;
	uint8_t bytes[READ_AHEAD_HEADROOM + READ_AHEAD_BLOCK_SIZE];
};

struct read_ahead {
	pthread_t thread;
	struct byte_supply supply; /* the thread's */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	uint64_t filled, taken; /* counts of blocks; the caller holds the last one taken */
	bool stopping;
	struct block blocks[BLOCK_COUNT];
};

/* Files that overlap in time are open together, and one thread keeps their memory bounded. */
static atomic_flag is_at_work = ATOMIC_FLAG_INIT;

static bool
has_free_block(const struct read_ahead *ahead)
{
	return ahead->filled - ahead->taken < BLOCK_COUNT - 1;
}

static void *
fill_blocks(void *context)
{
	struct read_ahead *ahead = context;

	for (bool goes_on = true; goes_on;) {
		struct block *block = &ahead->blocks[ahead->filled % BLOCK_COUNT];

		block->size = byte_supply_read(&ahead->supply, block->bytes + READ_AHEAD_HEADROOM,
		    READ_AHEAD_BLOCK_SIZE, READ_AHEAD_BLOCK_SIZE);
		block->supply = ahead->supply;
		pthread_mutex_lock(&ahead->lock);
		ahead->filled++;
		pthread_cond_signal(&ahead->changed);
		while (!has_free_block(ahead) && !ahead->stopping)
			pthread_cond_wait(&ahead->changed, &ahead->lock);
		goes_on = !ahead->stopping && ahead->supply.state == BYTES_OPEN;
		pthread_mutex_unlock(&ahead->lock);
	}
	return NULL;
}

static void
release(struct read_ahead *ahead)
{
	pthread_cond_destroy(&ahead->changed);
	pthread_mutex_destroy(&ahead->lock);
	free(ahead);
	atomic_flag_clear(&is_at_work);
}

struct read_ahead *
read_ahead_start(const struct byte_supply *supply)
{
	struct read_ahead *ahead;

	if (atomic_flag_test_and_set(&is_at_work))
		return NULL;
	ahead = mem_zeroed(1, sizeof *ahead);
	ahead->supply = *supply;
	pthread_mutex_init(&ahead->lock, NULL);
	pthread_cond_init(&ahead->changed, NULL);
	if (thread_start(&ahead->thread, fill_blocks, ahead) == 0)
		return ahead;
	release(ahead);
	return NULL;
}

uint8_t *
read_ahead_next(struct read_ahead *ahead, size_t *size, struct byte_supply *supply)
{
	struct block *block;

	pthread_mutex_lock(&ahead->lock);
	while (ahead->taken == ahead->filled)
		pthread_cond_wait(&ahead->changed, &ahead->lock);
	block = &ahead->blocks[ahead->taken++ % BLOCK_COUNT];
	/* A wake-up costs a system call, so the thread gets several blocks to fill for each. */
	if (ahead->filled - ahead->taken < BLOCK_COUNT / 2)
		pthread_cond_signal(&ahead->changed);
	pthread_mutex_unlock(&ahead->lock);
	*size = block->size;
	*supply = block->supply;
	return block->bytes + READ_AHEAD_HEADROOM;
}

void
read_ahead_stop(struct read_ahead *ahead)
{
	if (ahead == NULL)
		return;
	pthread_mutex_lock(&ahead->lock);
	ahead->stopping = true;
	pthread_cond_signal(&ahead->changed);
	pthread_mutex_unlock(&ahead->lock);
	pthread_join(ahead->thread, NULL);
	release(ahead);
}
