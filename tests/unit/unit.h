/* Each test file ends in one SUITE block, which adds its tests to the case `tests`. */
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include <check.h>

#include "sensor/base/cursor.h"

/* A string literal as a cursor's initializer, with any NULs that it holds. */
#define WIRE(literal)                                                                              \
	{                                                                                          \
		(const uint8_t *)(literal), sizeof(literal) - 1                                    \
	}

/* Runs `test` once for each element of `rows`, with its index in `_i`. */
#define ADD_ROWS(test, rows) tcase_add_loop_test(tests, test, 0, (int)COUNT_OF(rows))

#define SUITE(name)                                                                                \
	static void add_tests(TCase *tests);                                                       \
	static __attribute__((constructor)) void register_suite(void)                              \
	{                                                                                          \
		unit_register(#name, add_tests);                                                   \
	}                                                                                          \
	static void add_tests(TCase *tests)

void unit_register(const char *name, void (*add_tests)(TCase *tests));

#endif
