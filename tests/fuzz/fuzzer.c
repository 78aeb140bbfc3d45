/* libFuzzer's entry. FUZZ_TARGET names the target. */
#include "tests/fuzz/targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *name = getenv("FUZZ_TARGET");
	const struct fuzz_target *target = fuzz_targets;

	while (name != NULL && target->name != NULL && strcmp(target->name, name) != 0)
		target++;
	REQUIRE(name != NULL && target->name != NULL);
	target->run(cur_make(data, size));
	return 0;
}
