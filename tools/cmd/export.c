/* The `export` command. */
#include <inttypes.h>
#include <stdlib.h>

#include "schema/bundle/database.h"
#include "schema/bundle/errand.h"
#include "schema/bundle/folder.h"
#include "schema/bundle/staging.h"
#include "sensor/base/memory.h"
#include "sensor/base/notice.h"
#include "tools/bundle/renderers.h"
#include "tools/cli/grid.h"
#include "tools/cli/json.h"
#include "tools/cli/term.h"
#include "tools/cmd/commands.h"
#include "tools/cmd/report.h"

/* `verify` reads the round back from bundle.json, which holds only text that is safe to show. */
static int
check_round_name(const char *round, struct error *err)
{
	for (size_t size; round != NULL && *round != '\0'; round += size)
		if ((size = term_safe_character(round)) == 0)
			return error_set(err,
			    "--round: the name has a control character or is not "
			    "UTF-8; export by --run, or the whole database");
	return 0;
}

static int
cannot_write(const struct bundle_file *file, const struct staging *staging, struct error *err)
{
	return error_prefix(err, "%s: writing %s", staging->target, file->name);
}

/* Also writes the next file, if it is made together with this one. */
static int
write_file(struct bundle *bundle, const struct bundle_file *file, const struct staging *staging,
    struct error *err)
{
	size_t count = file->writes_next ? 2 : 1;
	FILE *outs[2] = {NULL};
	int status = staging_check(err);

	notice_step(file->name);
	for (size_t i = 0; status == 0 && i < count; i++)
		if ((outs[i] = folder_create(staging->folder, file[i].name, err)) == NULL)
			status = cannot_write(&file[i], staging, err);
	bundle->next_out = outs[1];
	if (status == 0)
		status = file->write(bundle, file, outs[0], err);
	for (size_t i = 0; i < count && outs[i] != NULL; i++)
		if (status != 0)
			fclose(outs[i]);
		else if (folder_close(outs[i], err) != 0)
			status = cannot_write(&file[i], staging, err);
	return status;
}

/* Writes the lists of flows while the reports are made. */
struct lister {
	struct bundle bundle;
	const struct staging *staging;
};

static int
list_flows(void *context, struct error *err)
{
	struct lister *lister = context;

	for (const struct bundle_file *file = bundle_renderers.files; *file->name != '\0';
	     file += 1 + file->writes_next)
		if (file->lists_flows &&
		    write_file(&lister->bundle, file, lister->staging, err) != 0)
			return -1;
	return 0;
}

static int
write_files(struct store *st, const struct manifest *manifest, const struct staging *staging,
    struct bundle *bundle, struct error *err)
{
	int status = bundle_plan(st, manifest, &bundle_renderers, bundle, err);

	for (size_t i = 0; status == 0 && i < bundle->file_count;
	     i += 1U + bundle->files[i].writes_next)
		if (manifest->redacted || !bundle->files[i].lists_flows)
			status = write_file(bundle, &bundle->files[i], staging, err);
	return status;
}

/* Writes evidence.db and goes over to it, so that all else is derived as `verify` derives it. */
static int
write_evidence(struct store **st, const struct manifest *manifest, const struct staging *staging,
    struct bundle *bundle, struct error *err)
{
	char *path = mem_printf("%s/%s", staging->path, BUNDLE_DATABASE);
	struct lister lister = {{.manifest = *manifest}, staging};
	struct errand errand;
	int status;

	notice_step("copying the rows");
	status = database_export(*st, path, err);
	store_close(*st);
	*st = status == 0 ? database_enter(path, &manifest->scope, DOCUMENT_ROWS_MAX, err) : NULL;
	if (*st != NULL)
		lister.bundle.st = database_enter(path, &manifest->scope, DOCUMENT_ROWS_MAX, err);
	free(path);
	if (lister.bundle.st == NULL)
		return -1;
	errand_begin(&errand, list_flows, &lister);
	status = write_files(*st, manifest, staging, bundle, err);
	notice_step("listing the flows");
	status |= errand_end(&errand, err);
	store_close(lister.bundle.st);
	return status;
}

static size_t
labels_of(const struct bundle *bundle, const struct stand_in **labels)
{
	const struct redactor *redactor = bundle->rendering->redactor;

	return redactor == NULL ? 0 : redactor_labels(redactor, labels);
}

static void
print_json(const struct bundle *bundle, const char *folder)
{
	struct json json = {.out = stdout};
	const struct stand_in *labels = NULL;

	term_status_clear();
	json_open(&json, NULL, '{');
	json_text(&json, "bundle", folder);
	json_text(&json, "result", bundle->rendering->report.result);
	json_bool(&json, "redacted", bundle->manifest.redacted);
	json_open(&json, "files", '[');
	for (size_t i = 0; i < bundle->file_count; i++)
		json_text(&json, NULL, bundle->files[i].name);
	if (!bundle->manifest.redacted)
		json_text(&json, NULL, BUNDLE_DATABASE);
	json_text(&json, NULL, FOLDER_SUMS);
	json_close(&json, ']');
	json_open(&json, "labels", '{');
	for (size_t i = 0; i < labels_of(bundle, &labels); i++)
		json_text(&json, labels[i].stand_in, labels[i].label);
	json_close(&json, '}');
	json_close(&json, '}');
}

static void
print_text(const struct bundle *bundle, const char *folder)
{
	const struct report *report = &bundle->rendering->report;
	const struct stand_in *labels = NULL;
	size_t count = labels_of(bundle, &labels);
	struct grid grid = {.columns = 2};

	term_print(stdout, STYLE_BOLD, "%s\n", report->headline);
	for (size_t i = 0; i < report->notice_count; i++)
		term_print(stdout, STYLE_WARN, "%s\n", report->notices[i]);
	if (count > 0) {
		grid_add(&grid, "Stand-in");
		grid_add(&grid, "Your label, which is not in the bundle");
	}
	for (size_t i = 0; i < count; i++) {
		grid_add(&grid, labels[i].stand_in);
		grid_add(&grid, labels[i].label);
	}
	grid_print(&grid, stdout, 2);
	term_print(stdout, STYLE_PLAIN, "Wrote the bundle. Its report is %s/report.html\n", folder);
}

static int
run_export(const struct args *args)
{
	struct manifest manifest = {.format = manifest_format(),
	    .version = PACKAGE_VERSION,
	    .report_edition = REPORT_EDITION,
	    .redacted = args_flag(args, "redact")};
	struct bundle bundle = {0};
	struct staging staging;
	struct store *st = NULL;
	struct error err;
	int64_t keys = 0;
	bool written = staging_begin(args->operands[0], args->db, &staging, &err) == 0 &&
	    check_round_name(args_value(args, "round"), &err) == 0 &&
	    (st = report_open(args, DOCUMENT_ROWS_MAX, &manifest.scope, &err)) != NULL &&
	    (manifest.redacted ? write_files(st, &manifest, &staging, &bundle, &err)
	                       : write_evidence(&st, &manifest, &staging, &bundle, &err)) == 0 &&
	    (manifest.redacted || database_count_keys(st, &keys, &err) == 0) &&
	    staging_publish(&staging, &err) == 0;

	if (written)
		(args->json ? print_json : print_text)(&bundle, staging.target);
	if (written && keys > 0)
		term_note("warning: the bundle holds the TLS keys of %" PRId64
		          " flow%s, so its readers can see any credentials sent there",
		    keys, keys == 1 ? "" : "s");
	bundle_free(&bundle);
	store_close(st);
	staging_end(&staging);
	return written ? STATUS_CLEAN : term_fail(&err);
}

const struct command export_command = {
    .name = "export",
    .operands = "DIR",
    .summary = "Write an evidence bundle that others can verify",
    .details =
        "DIR gets the reports, the flows, the findings' packets, the tables, the rows as a\n"
        "database, and SHA256SUMS. It must be new or empty, and appears whole or not at all.\n"
        "The packets hold whatever leaked: use --redact for a bundle that will be published.\n",
    .examples = "egress-sensor export evidence\n"
                "egress-sensor export round-2 --round 2\n"
                "egress-sensor export public --redact\n",
    .min_operands = 1,
    .max_operands = 1,
    .prints_json = true,
    .options = {report_scope_options},
    .run = run_export,
};
