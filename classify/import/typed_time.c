#include "classify/import/typed_time.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "sensor/base/timestamp.h"

#define EXAMPLE "2026-10-31T14:00:05+02:00"

/* Returns what follows the seconds and their fraction, or NULL. */
static const char *
read_local(const char *text, int64_t *out)
{
	struct tm parts = {0};
	const char *at =
	    strspn(text, "0123456789") == 4 ? strptime(text, "%Y-%m-%d", &parts) : NULL;
	int day = parts.tm_mday;
	bool is_leap_second;

	if (at == NULL || *at == '\0' || strchr("Tt ", *at) == NULL ||
	    (at = strptime(at + 1, "%H:%M:%S", &parts)) == NULL)
		return NULL;
	is_leap_second = parts.tm_sec == 60;
	*out = (int64_t)timegm(&parts) * SECOND;
	/* timegm makes 2 March of 30 February, and the next day of a leap second. */
	if (parts.tm_mday != day && !is_leap_second)
		return NULL;
	/* `date -Ins` writes a comma. */
	if ((*at == '.' || *at == ',') && isdigit((unsigned char)at[1]))
		for (int64_t unit = SECOND / 10; isdigit((unsigned char)*++at); unit /= 10)
			*out += (*at - '0') * unit;
	return at + strspn(at, " ");
}

static int
two_digits(const char *at)
{
	return strspn(at, "0123456789") >= 2 ? (at[0] - '0') * 10 + at[1] - '0' : -1;
}

static bool
read_offset(const char *at, int64_t *out)
{
	int hours, minutes = 0;

	*out = 0;
	if (strcasecmp(at, "Z") == 0 || strcasecmp(at, "UTC") == 0 || strcasecmp(at, "GMT") == 0)
		return true;
	if ((*at != '+' && *at != '-') || (hours = two_digits(at + 1)) < 0 || hours > 23)
		return false;
	if (at[3] != '\0') {
		const char *rest = at + 3 + (at[3] == ':');

		if ((minutes = two_digits(rest)) < 0 || minutes > 59 || rest[2] != '\0')
			return false;
	}
	*out = (*at == '-' ? -60 : 60) * SECOND * (hours * 60 + minutes);
	return true;
}

int
typed_time_parse(const char *text, int64_t *out, struct error *err)
{
	const char *zone = read_local(text, out);
	int64_t offset;

	if (zone != NULL && *zone == '\0')
		return error_set(err,
		    "'%.60s' does not say its time zone: add Z for UTC, or an offset as "
		    "in " EXAMPLE,
		    text);
	if (zone == NULL || !read_offset(zone, &offset) || (*out -= offset) < 0 ||
	    *out > TIMESTAMP_MAX)
		return error_set(err,
		    "'%.60s' is not a time such as " EXAMPLE
		    "; in a spreadsheet, format the column as text",
		    text);
	return 0;
}

/* Returns what follows the unit at `at`, or NULL. */
static const char *
read_unit(const char *at, int64_t *out)
{
	static const struct {
		const char *spellings;
		int64_t seconds;
	} units[] = {{" s sec secs second seconds ", 1}, {" m min mins minute minutes ", 60},
	    {" h hr hrs hour hours ", 3600}, {" d day days ", 86400},
	    {" w wk wks week weeks ", 604800}, {" mo month months ", 2592000},
	    {" y yr yrs year years ", 31536000}};
	char word[16] = " ";
	size_t size = 0;

	for (; size < sizeof word - 3 && isalpha((unsigned char)at[size]); size++)
		word[size + 1] = (char)tolower((unsigned char)at[size]);
	word[size + 1] = ' ';
	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (strstr(units[i].spellings, word) != NULL) {
			*out = units[i].seconds * SECOND;
			return at + size;
		}
	return NULL;
}

/* Returns what follows the last number and unit, or NULL. */
static const char *
read_span(const char *at, int64_t *out)
{
	*out = 0;
	do {
		size_t size = strspn(at += strspn(at, " "), "0123456789.");
		char *end;
		double count = strtod(at, &end);
		int64_t unit;

		if (size == 0 || end != at + size ||
		    (at = read_unit(end + strspn(end, " "), &unit)) == NULL ||
		    count * (double)unit > (double)(TIMESTAMP_MAX - *out))
			return NULL;
		*out += (int64_t)(count * (double)unit);
		at += strspn(at, " ,");
	} while (isdigit((unsigned char)*at));
	return at;
}

int
typed_span_parse(const char *text, int64_t *out, struct error *err)
{
	const char *rest = read_span(text, out);

	if (rest == NULL || *rest != '\0')
		return error_set(
		    err, "'%.60s' is not a length of time such as 90s, 15min, 24h or 30d", text);
	return 0;
}

/* A day, or a time without its seconds, is filled up. Returns 1 for what is no time at all. */
static int
read_calendar(const char *text, int64_t *out, struct error *err)
{
	enum { DAY_SIZE = 10, MINUTE_SIZE = 16 };
	size_t size = strlen(text);
	char whole[96];

	if (size == DAY_SIZE)
		snprintf(whole, sizeof whole, "%.10sT00:00:00Z", text);
	else if (size >= MINUTE_SIZE && text[MINUTE_SIZE] != ':')
		snprintf(whole, sizeof whole, "%.16s:00%.60s", text, text + MINUTE_SIZE);
	else
		snprintf(whole, sizeof whole, "%.90s", text);
	if (typed_time_parse(whole, out, err) == 0)
		return 0;
	if ((text = read_local(whole, out)) != NULL && *text == '\0')
		return -1;
	return 1;
}

/* A lone m is surely minutes only behind hours, as in 1h30m. */
static bool
may_mean_months(const char *at)
{
	int before = 0;

	while (*(at += strspn(at, "0123456789., ")) != '\0') {
		int first = tolower((unsigned char)*at++);

		if (first == 'm' && !isalpha((unsigned char)*at) && before != 'h')
			return true;
		at += strcspn(at, "0123456789., ");
		before = first;
	}
	return false;
}

int
typed_past_parse(const char *text, int64_t now, int64_t *out, struct error *err)
{
	int64_t age = strcasecmp(text, "yesterday") == 0 ? 86400 * SECOND : 0;
	const char *rest = age > 0 || strcasecmp(text, "now") == 0 ? "" : read_span(text, &age);
	int status;

	if (rest != NULL && (*rest == '\0' || strcasecmp(rest, "ago") == 0)) {
		/* Months that are taken for minutes would cost all that there is. */
		if (may_mean_months(text))
			return error_set(
			    err, "'%.60s' could mean minutes or months: write min or months", text);
		*out = GREATER(now - age, 0);
		return 0;
	}
	if ((status = read_calendar(text, out, err)) <= 0)
		return status;
	return error_set(err,
	    "'%.60s' is neither an age such as 30d or '12 hours', nor a time such as 2026-10-31 "
	    "or " EXAMPLE,
	    text);
}
