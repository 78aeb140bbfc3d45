/* The settings of Claude Code and sandbox-runtime, whose proxy carries TCP alone. Denial wins. */
#include <stdlib.h>

#include "classify/import/entry.h"
#include "classify/rules/deny.h"
#include "sensor/base/memory.h"

#define INERT (ENTRY_SLASH | ENTRY_PORT_LIST | ENTRY_UNICODE)
#define DOMAINS_ONLY "sandbox.network.allowManagedDomainsOnly"
#define RULES_ONLY "allowManagedPermissionRulesOnly"

/* Where the entries of one list go. */
struct list {
	struct import *import;
	struct rule_list *rules;
	struct rule_list *patterns; /* NULL for a list that allows */
	unsigned inert;
	bool has_whole_tool; /* WebFetch with no domain */
};

static const char *const sections[] = {"sandbox.network", "network", ""};

static int
add_domain(void *context, const char *domain, struct error *err)
{
	struct list *list = context;
	unsigned traits = entry_traits(domain);

	if (*domain == '.' || strncmp(domain, "**", 2) == 0)
		return error_set(
		    err, "'%.80s' is no pattern of these settings: write *.pkg.example", domain);
	if (list->patterns != NULL)
		return entry_deny(domain, "tcp",
		    traits & (ENTRY_PATTERN | ENTRY_EVERY_HOST) ? list->patterns : list->rules,
		    err);
	if (!entry_gives_row(list->import, domain, list->inert))
		return 0;
	return importer_add_host(domain, "tcp", list->rules, err);
}

static int
add_permission(void *context, const char *permission, struct error *err)
{
	static const char start[] = "WebFetch(domain:";
	size_t size = strlen(permission);
	struct list *list = context;
	char *domain;
	int status;

	list->has_whole_tool |=
	    strcmp(permission, "WebFetch") == 0 || strcmp(permission, "WebFetch(*)") == 0;
	if (strncmp(permission, start, sizeof start - 1) != 0)
		return 0;
	if (permission[size - 1] != ')')
		return error_set(err, "'%.80s' lacks its closing bracket", permission);
	domain = mem_copy(permission + sizeof start - 1, size - sizeof start);
	status = add_domain(list, domain, err);
	free(domain);
	return status;
}

/* Rules of all files are merged. A fault in one is reported when that file is read. */
static void
add_other_files(const struct import *import, const char *path, struct list *list)
{
	struct error ignored;

	for (const struct import *file = import->files; file < import->files + import->file_count;
	     file++)
		if (file != import && file->importer == import->importer)
			importer_each_string(file->tree, path, add_permission, list, &ignored);
}

/* Asking first, or denying the whole tool, takes nothing from the sandbox's own list. */
static int
read_permissions(struct import *import, struct error *err)
{
	struct rule_list questions = {0}, patterns = {0};
	struct rule_list unused = {0}; /* other files' denied hosts, which go once all are read */
	struct list allowed = {.import = import, .rules = &import->rules, .inert = INERT},
	            denied = {.rules = &import->denied, .patterns = &import->withheld},
	            asked = {.rules = &questions, .patterns = &patterns},
	            asked_elsewhere = {.rules = &patterns, .patterns = &patterns},
	            denied_elsewhere = {.rules = &unused, .patterns = &unused};
	json_object *root = import->tree;
	int status = -1;

	if (importer_each_string(root, "permissions.deny", add_permission, &denied, err) != 0 ||
	    importer_each_string(root, "permissions.allow", add_permission, &allowed, err) != 0 ||
	    importer_each_string(root, "permissions.ask", add_permission, &asked, err) != 0)
		goto out;
	add_other_files(import, "permissions.ask", &asked_elsewhere);
	add_other_files(import, "permissions.deny", &denied_elsewhere);
	if (allowed.has_whole_tool)
		importer_note(import, "an entry that allows every host is left out");
	if (denied.has_whole_tool || asked.has_whole_tool || asked_elsewhere.has_whole_tool ||
	    denied_elsewhere.has_whole_tool)
		rule_list_free(&import->rules);
	if (importer_withhold(import, &import->rules, &patterns, err) != 0 ||
	    deny_apply(&import->rules, &questions, NULL, err) != 0)
		error_prefix(err, "permissions.ask");
	else
		status = 0;
out:
	rule_list_free(&questions);
	rule_list_free(&patterns);
	rule_list_free(&unused);
	return status;
}

/* sandbox-runtime's rules on requests. A host that one names is not open to every request. */
static int
read_request_rules(struct import *import, json_object *section, struct error *err)
{
	static const char *const keys[] = {
	    "allowRead", "allowWrite", "askRead", "askWrite", "denyRead", "denyWrite"};
	int status = 0;

	for (size_t k = 0; k < COUNT_OF(keys); k++) {
		json_object *list = json_value_at(section, keys[k]);

		for (size_t i = 0; status == 0 && i < json_value_length(list); i++) {
			json_object *item = json_object_array_get_idx(list, i);
			const char *path =
			    json_value_string(item, json_value_has(item, "path") ? "path" : "");
			char *host =
			    path == NULL ? mem_string("*") : mem_copy(path, strcspn(path, "/"));

			importer_note(import,
			    "'%.80s' is left out, since %s has rules for its requests: add rows "
			    "with a "
			    "path or method=",
			    host, keys[k]);
			if (entry_deny(host, "tcp", &import->withheld, err) != 0)
				status = error_prefix(err, "%s", keys[k]);
			free(host);
		}
	}
	return status;
}

static int
read_section(struct import *import, const char *path, struct error *err)
{
	json_object *section = json_value_at(import->tree, path);
	struct list allowed = {.import = import,
	                .rules = &import->rules,
	                .inert = INERT | ENTRY_FINAL_DOT | ENTRY_PADDED},
	            denied = {.rules = &import->denied, .patterns = &import->withheld};

	if (json_value_length(json_value_at(section, "deniedResolvedAddresses")) > 0)
		importer_note(import,
		    "the rows allow a name even if it resolves into deniedResolvedAddresses");
	if (importer_each_string(section, "deniedDomains", add_domain, &denied, err) == 0 &&
	    importer_each_string(section, "allowedDomains", add_domain, &allowed, err) == 0 &&
	    read_request_rules(import, section, err) == 0)
		return 0;
	return *path == '\0' ? -1 : error_prefix(err, "%s", path);
}

/* A file that sets such a switch is taken to be the managed one, since no other can. */
static void
yield_to_managed(struct import *import, const char *key)
{
	for (size_t i = 0; i < import->file_count && import->rules.count > 0; i++) {
		const struct import *other = &import->files[i];

		if (other->importer != import->importer || !json_value_is_true(other->tree, key) ||
		    json_value_is_true(import->tree, key))
			continue;
		importer_note(import, "entries are left out, since %s sets %s", other->name, key);
		rule_list_free(&import->rules);
	}
}

/* A variable that one of the files sets, or NULL. */
static const char *
variable(const struct import *import, const char *name)
{
	const char *found = NULL;

	for (size_t i = 0; i < import->file_count; i++) {
		const char *value = json_value_scalar(
		    json_value_at(json_value_at(import->files[i].tree, "env"), name));

		if (value != NULL && *value != '\0' && strcmp(value, "0") != 0 &&
		    strcmp(value, "false") != 0)
			found = value;
	}
	return found;
}

static char *
model_url(const struct import *import)
{
	const char *url, *region;

	if (variable(import, "CLAUDE_CODE_USE_BEDROCK") != NULL) {
		region = variable(import, "AWS_REGION");
		if ((url = variable(import, "ANTHROPIC_BEDROCK_BASE_URL")) == NULL)
			return mem_printf("https://bedrock-runtime.%s.amazonaws.com",
			    region != NULL ? region : "us-east-1");
	} else if (variable(import, "CLAUDE_CODE_USE_VERTEX") != NULL) {
		region = variable(import, "CLOUD_ML_REGION");
		if ((url = variable(import, "ANTHROPIC_VERTEX_BASE_URL")) == NULL)
			return region == NULL || strcmp(region, "global") == 0
			    ? mem_string("https://aiplatform.googleapis.com")
			    : mem_printf("https://%s-aiplatform.googleapis.com", region);
	} else if (variable(import, "CLAUDE_CODE_USE_FOUNDRY") != NULL) {
		const char *resource = variable(import, "ANTHROPIC_FOUNDRY_RESOURCE");

		if ((url = variable(import, "ANTHROPIC_FOUNDRY_BASE_URL")) == NULL)
			return resource == NULL
			    ? NULL
			    : mem_printf("https://%s.services.ai.azure.com", resource);
	} else {
		url = variable(import, "ANTHROPIC_BASE_URL");
	}
	return mem_string(url != NULL ? url : "https://api.anthropic.com");
}

static bool
is_of_claude_code(json_object *root)
{
	/* A user's own file often has no list, and is imported along with the project's. */
	static const char *const keys[] = {"permissions", RULES_ONLY, DOMAINS_ONLY,
	    "sandbox.network.allowedDomains", "sandbox.enabled", "env.ANTHROPIC_BASE_URL",
	    "env.CLAUDE_CODE_USE_BEDROCK", "env.CLAUDE_CODE_USE_VERTEX",
	    "env.CLAUDE_CODE_USE_FOUNDRY", "enabledPlugins", "statusLine", "apiKeyHelper",
	    "alwaysThinkingEnabled", "hooks.PreToolUse", "hooks.PostToolUse"};
	const char *schema = json_value_string(root, "$schema");

	/* A workflow of GitHub's has `permissions` too. */
	if (json_value_has(root, "on"))
		return false;
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (json_value_has(root, keys[i]))
			return true;
	return schema != NULL && strstr(schema, "claude-code-settings") != NULL;
}

static int
read_settings(struct import *import, struct error *err)
{
	if (read_permissions(import, err) != 0)
		return -1;
	yield_to_managed(import, RULES_ONLY);
	for (size_t i = 0; i < COUNT_OF(sections); i++)
		if (read_section(import, sections[i], err) != 0)
			return -1;
	yield_to_managed(import, DOMAINS_ONLY);
	yield_to_managed(import, "network.allowManagedDomainsOnly");
	if (is_of_claude_code(import->tree))
		import->model_url = model_url(import);
	return 0;
}

static bool
is_settings(json_object *root)
{
	/* A bare list of hosts belongs to no tool. */
	if (json_object_is_type(root, json_type_array))
		return json_value_length(root) == 0 ||
		    json_value_scalar(json_object_array_get_idx(root, 0)) != NULL;
	for (size_t i = 0; i < COUNT_OF(sections); i++)
		if (json_value_has(json_value_at(root, sections[i]), "allowedDomains") ||
		    json_value_has(json_value_at(root, sections[i]), "deniedDomains"))
			return true;
	return is_of_claude_code(root);
}

static int
read_json(struct import *import, struct error *err)
{
	struct list bare = {.import = import, .rules = &import->rules};
	int status = json_object_is_type(import->tree, json_type_array)
	    ? importer_each_string(import->tree, "", add_domain, &bare, err)
	    : read_settings(import, err);

	return status == 0 ? 0 : error_prefix(err, "%s", import->name);
}

const struct importer claude_settings_importer = {.tool = "Claude Code or sandbox-runtime",
    .recognises_tree = is_settings,
    .read = read_json,
    .drops_repeats = true};
