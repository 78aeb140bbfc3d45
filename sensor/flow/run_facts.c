#include "sensor/flow/run_facts.h"

#include <stdlib.h>

#include "sensor/base/hash.h"
#include "sensor/base/memory.h"

/* How often new answers have led to `name`. A repeated answer for it then continues a new chain. */
static uint64_t
times_aliased(const struct run_facts *run, uint64_t name)
{
	const uint64_t *count = map_find(&run->aliases, &name, sizeof name);

	return count != NULL ? *count : 0;
}

static void
count_aliases(struct run_facts *run, const char *aliases)
{
	run->aliases.value_size = sizeof(uint64_t);
	while (*aliases != '\0' && run->aliases.count < ANSWERS_MAX) {
		size_t size = strcspn(aliases, " ");
		uint64_t name = hash_keyed(aliases, size);

		++*(uint64_t *)map_add(&run->aliases, &name, sizeof name, NULL);
		aliases += size + (aliases[size] == ' ');
	}
}

bool
run_facts_answer(struct run_facts *run, const struct answer *answer)
{
	/* Keyed digests stand in for the names: a sender cannot make two of them collide. */
	uint64_t question = hash_keyed(answer->question, strlen(answer->question));
	uint64_t parts[] = {question, times_aliased(run, question),
	    hash_keyed(answer->aliases, strlen(answer->aliases)),
	    hash_keyed(&answer->address, sizeof answer->address),
	    hash_keyed(&answer->server, sizeof answer->server), answer->server_port};
	uint64_t digest = hash_keyed(parts, sizeof parts);

	if (map_find(&run->answers, &digest, sizeof digest) != NULL)
		return false;
	if (run->answers.count == ANSWERS_MAX) {
		run->sink->gap(run->sink->context, "tie-limit", 1,
		    "DNS answers past the limit of 250,000 distinct ones, which tied no address");
		return false;
	}
	map_add(&run->answers, &digest, sizeof digest, NULL);
	count_aliases(run, answer->aliases);
	run->sink->answer(run->sink->context, answer);
	return true;
}

void
run_facts_own_prefix(struct run_facts *run, const struct prefix *prefix, uint64_t frame)
{
	if (map_find(&run->own_prefixes, prefix, sizeof *prefix) != NULL)
		return;
	if (run->own_prefixes.count == OWN_PREFIXES_MAX) {
		run->sink->limit(run->sink->context, "own-addresses", 1,
		    "addresses of the host past the first 4,096, whose PTR lookups count as leaks");
		return;
	}
	map_add(&run->own_prefixes, prefix, sizeof *prefix, NULL);
	if (prefix->bits < addr_size(prefix->addr.family) * 8) {
		run->own_networks =
		    mem_grow(run->own_networks, run->own_network_count, sizeof *prefix);
		run->own_networks[run->own_network_count++] = *prefix;
	}
	run->sink->own_prefix(run->sink->context, prefix, frame);
}

bool
run_facts_is_own(const struct run_facts *run, const struct addr *addr)
{
	struct prefix single = prefix_of(addr, UINT8_MAX);

	for (size_t i = 0; i < run->own_network_count; i++)
		if (prefix_contains(&run->own_networks[i], addr))
			return true;
	return map_find(&run->own_prefixes, &single, sizeof single) != NULL;
}

const char *
run_facts_interface(struct run_facts *run, const char *name)
{
	void *known;

	if (name == NULL || *name == '\0')
		return NULL;
	if (run->last_interface != NULL && strcmp(run->last_interface, name) == 0)
		return run->last_interface;
	known = map_find(&run->interfaces, name, strlen(name));
	if (known == NULL && run->interfaces.count == INTERFACE_NAMES_MAX) {
		run->sink->limit(run->sink->context, "interface-names", 1,
		    "packets stored without their interface, past 65,536 names");
		return NULL;
	}
	if (known == NULL)
		known = map_add(&run->interfaces, name, strlen(name), NULL);
	run->last_interface = map_key(&run->interfaces, known);
	return run->last_interface;
}

void
run_facts_free(struct run_facts *run)
{
	map_free(&run->answers, NULL);
	map_free(&run->aliases, NULL);
	map_free(&run->own_prefixes, NULL);
	map_free(&run->interfaces, NULL);
	free(run->own_networks);
}
