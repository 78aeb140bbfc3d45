#include "sensor/base/timestamp.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { FRACTION_AT = 20, FRACTION_DIGITS = 6 };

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

char *
timestamp_format(int64_t time, char out[TIMESTAMP_TEXT_SIZE])
{
	/* Successive rows mostly share their second, and the calendar is the costly part. */
	static _Thread_local time_t cached_second = -1;
	static _Thread_local char cached[TIMESTAMP_TEXT_SIZE];
	int64_t bounded = GREATER(LESSER(time, TIMESTAMP_MAX), 0), fraction = bounded % SECOND;

	if (cached_second != bounded / SECOND) {
		struct tm parts;

		cached_second = (time_t)(bounded / SECOND);
		strftime(cached, sizeof cached, "%Y-%m-%dT%H:%M:%S.000000Z",
		    gmtime_r(&cached_second, &parts));
	}
	memcpy(out, cached, sizeof cached);
	for (int i = FRACTION_DIGITS - 1; i >= 0; i--, fraction /= 10)
		out[FRACTION_AT + i] = (char)('0' + fraction % 10);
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
