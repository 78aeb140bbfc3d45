/* The `verify` command. */
#include <inttypes.h>
#include <stdlib.h>

#include "classify/import/canary_file.h"
#include "schema/bundle/verify/verify.h"
#include "sensor/base/memory.h"
#include "tools/bundle/renderers.h"
#include "tools/cli/json.h"
#include "tools/cli/term.h"
#include "tools/cmd/commands.h"

static const struct option_spec options[] = {
    {"canary", "FILE", "search the kept packets for these secrets, to check the hits", 0, false},
    {0},
};

/* The faults are written as they come, so what is no fault must wait for its own array. */
struct json_output {
	struct json json;
	struct remark *others;
	size_t other_count;
};

static void
print_remark(void *context, const struct remark *remark)
{
	enum style style =
	    remark->kind <= FAULT_LAST || remark->kind == REMARK_STRAY ? STYLE_PLAIN : STYLE_WARN;

	(void)context;
	if (remark->flow_id == 0)
		term_print(stdout, style, "%s: %s\n", remark->file, remark->message);
	else
		term_print(stdout, style, "%s: flow %" PRId64 ": %s\n", remark->file,
		    remark->flow_id, remark->message);
}

static void
print_outcome(const char *path, const struct verification *done, bool searched)
{
	if (done->faults > 0) {
		term_print(stdout, STYLE_BAD, "%s does not verify: %" PRId64 " %s.\n", path,
		    done->faults, done->faults == 1 ? "fault" : "faults");
		return;
	}
	if (done->reservations > 0)
		term_print(stdout, STYLE_WARN,
		    "%s verifies with the reservations above, as the work of an earlier release. "
		    "A forger can name one too, so rely on nothing that they concern.\n",
		    path);
	else
		term_print(stdout, STYLE_GOOD, "%s verifies%s.\n", path,
		    done->redacted ? " by its sums, and that is all" : "");
	if (done->new_leaks > 0)
		term_print(stdout, STYLE_BAD,
		    "  Flows that it does not call leaks, but this release does: %" PRId64 ".\n",
		    done->new_leaks);
	printf("  All %" PRId64 " files match SHA256SUMS.\n", done->files);
	if (done->redacted) {
		puts("  It is redacted, so it holds no facts, table or packets to derive a verdict "
		     "from.");
	} else {
		printf("  Verdicts derived again from the facts and the table: %" PRId64 ".\n"
		       "  Flows whose facts were checked against kept packets: %" PRId64 ".\n",
		    done->flows, done->flows_with_packets);
		if (done->flows_without_keys > 0)
			printf("  Of those, not checked inside TLS, for lack of keys: %" PRId64
			       ".\n",
			    done->flows_without_keys);
		if (done->parsers_edition < PARSERS_EDITION)
			puts("  Earlier parsers read its flows: what they missed in the others "
			     "cannot "
			     "be told.");
		if (searched)
			printf("  Canary hits found again in kept packets: %" PRId64 " of %" PRId64
			       ".\n",
			    done->canary_hits_found, done->canary_hits);
		else if (done->canary_hits > 0)
			puts("  Canary hits were not checked against the packets: that needs "
			     "--canary FILE.");
		printf("  The %sflow files, tables and packets follow from evidence.db.\n",
		    done->reports_by_figures ? "" : "reports, ");
	}
	if (done->reports_by_figures)
		term_print(stdout, STYLE_WARN,
		    "  The wording of the reports above was not compared. For a report that is "
		    "sure "
		    "to follow, run: egress-sensor report --db %s/evidence.db\n",
		    path);
	puts(done->has_signature ? "  Its signature was not checked: use the program that made it, "
	                           "such as ssh-keygen -Y verify."
	                         : "  It is not signed, so nothing shows who made it.");
}

static void
put_remark(struct json *json, const struct remark *remark)
{
	json_open(json, NULL, '{');
	json_text(json, "kind", remark_words[remark->kind]);
	json_text(json, "file", remark->file);
	if (remark->flow_id != 0)
		json_int(json, "flow_id", remark->flow_id);
	else
		json_text(json, "flow_id", NULL);
	json_text(json, "message", remark->message);
	json_close(json, '}');
}

static void
take_remark(void *context, const struct remark *remark)
{
	struct json_output *out = context;

	term_status_clear();
	if (remark->kind <= FAULT_LAST) {
		put_remark(&out->json, remark);
		return;
	}
	out->others = mem_grow(out->others, out->other_count, sizeof *remark);
	out->others[out->other_count++] = (struct remark){
	    remark->kind, mem_string(remark->file), remark->flow_id, mem_string(remark->message)};
}

static void
finish_json(struct json_output *out, const struct verification *done, bool checked)
{
	struct json *json = &out->json;

	json_close(json, ']');
	json_open(json, "remarks", '[');
	for (size_t i = 0; i < out->other_count; i++) {
		put_remark(json, &out->others[i]);
		free((char *)out->others[i].file);
		free((char *)out->others[i].message);
	}
	free(out->others);
	json_close(json, ']');
	json_bool(json, "verified", checked && done->faults == 0);
	json_int(json, "reservations", done->reservations);
	json_int(json, "new_leaks", done->new_leaks);
	json_bool(json, "redacted", done->redacted);
	json_bool(json, "has_signature", done->has_signature);
	json_bool(json, "reports_by_figures", done->reports_by_figures);
	json_int(json, "files", done->files);
	json_int(json, "runs", done->runs);
	json_int(json, "flows", done->flows);
	json_int(json, "flows_with_packets", done->flows_with_packets);
	json_int(json, "flows_without_keys", done->flows_without_keys);
	json_int(json, "canary_hits", done->canary_hits);
	json_int(json, "canary_hits_found", done->canary_hits_found);
	json_int(json, "rules_edition", done->rules_edition);
	json_int(json, "parsers_edition", done->parsers_edition);
	json_int(json, "report_edition", done->report_edition);
	json_close(json, '}');
}

static int
run_verify(const struct args *args)
{
	const char *path = args->operands[0], *canary_file = args_value(args, "canary");
	struct verifier verifier = verifier_new(&bundle_renderers);
	struct json_output out = {.json.out = stdout};
	struct canaries *canaries = NULL;
	struct verification done;
	struct error err;
	int status;

	if (canary_file != NULL && (canaries = canary_file_load(canary_file, &err)) == NULL)
		return term_fail(&err);
	verifier.canaries = canaries;
	verifier.remark = args->json ? take_remark : print_remark;
	verifier.context = &out;
	if (args->json) {
		json_open(&out.json, NULL, '{');
		json_text(&out.json, "bundle", path);
		json_open(&out.json, "faults", '[');
	}
	status = verify_bundle(&verifier, path, &done, &err);
	canaries_free(canaries);
	term_status_clear();
	if (args->json)
		finish_json(&out, &done, status == 0);
	if (status != 0)
		return term_fail(&err);
	if (!args->json)
		print_outcome(path, &done, canary_file != NULL);
	return done.faults == 0 ? STATUS_CLEAN : STATUS_LEAK;
}

const struct command verify_command = {
    .name = "verify",
    .operands = "DIR",
    .summary = "Check an evidence bundle",
    .details = "It checks the sums, derives each verdict again from the stored facts and table,\n"
               "checks the facts against the kept packets, and checks the other files against\n"
               "evidence.db. It exits 0 if all agree, and 1 after naming each that does not.\n"
               "Where this release would judge or word an earlier one's bundle otherwise, it\n"
               "says so in a reservation, and still exits 0.\n"
               "It writes nothing to the bundle, and does not open --db.\n",
    .examples = "egress-sensor verify evidence\n"
                "egress-sensor verify evidence --canary canaries.txt\n"
                "egress-sensor verify evidence --json | jq .faults\n",
    .min_operands = 1,
    .max_operands = 1,
    .prints_json = true,
    .options = {options},
    .run = run_verify,
};
