#include "sensor/base/error.h"

#include <stdarg.h>
#include <stdio.h>

int
error_set(struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof err->text, format, args);
	va_end(args);
	return -1;
}

int
error_prefix(struct error *err, const char *format, ...)
{
	struct error cause = *err, place;
	va_list args;

	va_start(args, format);
	vsnprintf(place.text, sizeof place.text, format, args);
	va_end(args);
	return error_set(err, "%s: %s", place.text, cause.text);
}
