/* Replays every kept fuzzer input: the seeds, and each input that once broke something. */
#include <glob.h>

#include "sensor/base/memory.h"
#include "tests/fuzz/targets.h"
#include "tests/unit/unit.h"

static void
replay(const struct fuzz_target *target, const char *path)
{
	static uint8_t bytes[MIB];
	FILE *file = fopen(path, "rb");
	uint8_t *exact;
	size_t size;

	ck_assert_msg(file != NULL, "cannot open %s", path);
	size = fread(bytes, 1, sizeof bytes, file);
	fclose(file);
	exact = memcpy(mem_alloc(size), bytes, size);
	target->run(cur_make(exact, size));
	free(exact);
}

START_TEST(kept_inputs)
{
	const char *source = getenv("srcdir");
	char *pattern = mem_printf(
	    "%s/tests/fuzz/inputs/%s/*", source != NULL ? source : ".", fuzz_targets[_i].name);
	glob_t found;

	ck_assert_msg(
	    glob(pattern, 0, NULL, &found) == 0, "no %s; set srcdir to the source tree", pattern);
	for (size_t i = 0; i < found.gl_pathc; i++)
		replay(&fuzz_targets[_i], found.gl_pathv[i]);
	globfree(&found);
	free(pattern);
}
END_TEST

SUITE(fuzz_inputs)
{
	int count = 0;

	while (fuzz_targets[count].name != NULL)
		count++;
	tcase_add_loop_test(tests, kept_inputs, 0, count);
}
