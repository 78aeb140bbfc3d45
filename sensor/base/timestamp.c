#include "sensor/base/timestamp.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { TIME_AT = 11, FRACTION_DIGITS = 6, SECONDS_PER_DAY = 86400 };

static int64_t
read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (int64_t)now.tv_sec * SECOND + now.tv_nsec / 1000;
}

int64_t
timestamp_now(void)
{
	return read_clock(CLOCK_REALTIME);
}

int64_t
timestamp_monotonic(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

/* Writes the digits, and returns the place of the field after them. */
static char *
put_field(char *at, int digits, int64_t value)
{
	for (int i = digits - 1; i >= 0; i--, value /= 10)
		at[i] = (char)('0' + value % 10);
	return at + digits + 1;
}

char *
timestamp_format(int64_t time, char out[TIMESTAMP_TEXT_SIZE])
{
	/* Successive rows mostly share their day, and the calendar is the costly part. */
	static _Thread_local time_t midnight = -1;
	static _Thread_local char day[TIMESTAMP_TEXT_SIZE];
	int64_t bounded = GREATER(LESSER(time, TIMESTAMP_MAX), 0);
	int64_t second = bounded / SECOND % SECONDS_PER_DAY;
	char *at;

	if (midnight != bounded / SECOND - second) {
		struct tm parts;

		midnight = (time_t)(bounded / SECOND - second);
		strftime(day, sizeof day, "%Y-%m-%dT00:00:00.000000Z", gmtime_r(&midnight, &parts));
	}
	memcpy(out, day, sizeof day);
	at = put_field(out + TIME_AT, 2, second / 3600);
	at = put_field(at, 2, second / 60 % 60);
	at = put_field(at, 2, second % 60);
	put_field(at, FRACTION_DIGITS, bounded % SECOND);
	return out;
}

bool
timestamp_parse(const char *text, int64_t *out)
{
	char again[TIMESTAMP_TEXT_SIZE];
	struct tm parts = {0};
	const char *fraction = strptime(text, "%Y-%m-%dT%H:%M:%S.", &parts);

	if (fraction == NULL || strlen(fraction) != FRACTION_DIGITS + 1)
		return false;
	*out = (int64_t)timegm(&parts) * SECOND + strtol(fraction, NULL, 10);
	return strcmp(timestamp_format(*out, again), text) == 0;
}
