/* Runs every Check suite, or the one that CK_RUN_SUITE names. */
#include <stdlib.h>

#include "tests/unit/unit.h"

/* Only against a hang: no test measures time. */
enum { TIMEOUT_SECONDS = 120 };

static SRunner *runner;

void
unit_register(const char *name, void (*add_tests)(TCase *tests))
{
	Suite *suite = suite_create(name);
	TCase *tests = tcase_create(name);

	tcase_set_timeout(tests, TIMEOUT_SECONDS);
	add_tests(tests);
	suite_add_tcase(suite, tests);
	if (runner == NULL)
		runner = srunner_create(NULL);
	srunner_add_suite(runner, suite);
}

int
main(void)
{
	int failed;

	if (runner == NULL)
		return EXIT_FAILURE;
	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
