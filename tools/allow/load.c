#include "tools/allow/load.h"

#include "tools/allow/text_file.h"

static const struct text_limits limits = {256 * MIB, 16 * MIB};

int
load_allow_file(const char *path, struct rule_list *rules, struct error *err)
{
	struct text_file *file = text_file_open(path, limits, err);
	struct rule rule;
	char *line;
	int status = file == NULL ? -1 : 1;

	while (status > 0 && (status = text_file_next(file, &line, err)) > 0) {
		int found = rule_parse(line, &rule, err);

		if (found < 0)
			status = text_file_blame(file, err);
		else if (found > 0)
			rule_list_add(rules, &rule);
	}
	text_file_close(file);
	return status;
}

int
load_prepare_rules(struct rule_list *rules, bool live, struct error *err)
{
	(void)live;
	for (size_t i = 0; i < rules->count; i++)
		if (rule_is_system_resolver(&rules->rules[i]))
			return error_set(
			    err, "'resolver system' cannot be expanded: give addresses");
	return 0;
}
