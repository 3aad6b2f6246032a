#include "cli/sweep_results.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/random.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/shell.h"
#include "report/json.h"
#include "report/symbols.h"
#include "report/unwind.h"

#define KEY_SIZE 4096

const char *const outcome_names[OUTCOMES] = { "not-run",  "not-reached", "survived", "failed",
					      "findings", "hung",	 "crashed" };

const char *json_member_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static json_t *command_line(const struct sweep_options *options, const char *rule)
{
	char **argv = sweep_arguments(options, rule), *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	json_t *line;

	for (char **word = argv; out && *word; word++) {
		fputs(word == argv ? "" : " ", out);
		shell_quote(out, *word);
	}
	if (out)
		fclose(out);
	line = json_string(text ? text : "");
	free(text);
	free(argv);
	return line;
}

void sweep_results_init(struct sweep_results *results, const struct sweep_options *options,
			const json_t *points)
{
	*results =
		(struct sweep_results){ json_array(), json_object(), { json_array_size(points) } };
	for (size_t i = 0; i < json_array_size(points); i++) {
		const json_t *point = json_array_get(points, i);
		const char *rule = json_member_text(point, "rule");

		json_array_append_new(results->runs,
				      json_pack("{ss ss ss ss so?}", "family",
						json_member_text(point, "family"), "fault",
						json_member_text(point, "fault"), "rule", rule,
						"outcome", outcome_names[OUTCOME_NOT_RUN], "repeat",
						command_line(options, rule)));
	}
}

/*
 * Hashes the program's own frames. A thread that spins is anywhere in its innermost function, and
 * in any call that this makes.
 */
static uint64_t hash_stack(const json_t *frames, bool spins)
{
	char key[KEY_SIZE] = "";
	uint64_t hash = 0;

	for (size_t i = 0; i < json_array_size(frames); i++) {
		const json_t *frame = json_array_get(frames, i);
		const char *function = json_member_text(frame, "function");
		const char *module = json_member_text(frame, "module");

		if (!*key &&
		    (unwind_is_system_file(module) || (spins && !strncmp(function, "ibv_", 4))))
			continue;
		text_append(key, sizeof(key), "%s %s %llx\n", basename(module), function,
			    spins && !*key ? 0
					   : json_integer_value(json_object_get(frame, "address")));
	}
	for (const char *letter = key; *letter; letter++)
		hash = mix_bits(hash + (unsigned char)*letter);
	return hash;
}

/* Takes over `stacks`. `what` is a signal or a check, or "" for a hang. */
static void add_cause(struct sweep_results *results, size_t run, enum outcome outcome,
		      const json_t *process, const char *what, json_t *stacks, uint64_t hash)
{
	const char *command = json_member_text(process, "command");
	const char *line = json_member_text(process, "command_line");
	json_t *cause, *runs;
	char key[128] = "";

	text_append(key, sizeof(key), "%d %llx %s %s", outcome, (unsigned long long)hash, what,
		    command);
	if (!json_object_get(results->causes, key))
		json_object_set_new(
			results->causes, key,
			json_pack("{ss ss ss so sO s[] sO}", "outcome", outcome_names[outcome],
				  "command", command, "command_line", *line ? line : command,
				  "what", json_text(what), "stacks", stacks, "runs", "repeat",
				  json_object_get(json_array_get(results->runs, run), "repeat")));
	json_decref(stacks);
	cause = json_object_get(results->causes, key);
	runs = json_object_get(cause, "runs");
	if (!json_array_size(runs) ||
	    json_integer_value(json_array_get(runs, json_array_size(runs) - 1)) != (json_int_t)run)
		json_array_append_new(runs, json_u64(run));
}

static json_t *labelled(const char *label, json_t *frames)
{
	return json_pack("{ss so}", "what", label, "stack", frames);
}

static const char *signal_name(json_int_t number)
{
	static const char *const names[] = {
		[SIGSEGV] = "SIGSEGV", [SIGBUS] = "SIGBUS", [SIGABRT] = "SIGABRT",
		[SIGFPE] = "SIGFPE",   [SIGILL] = "SIGILL", [SIGTRAP] = "SIGTRAP",
		[SIGSYS] = "SIGSYS"
	};

	return names[(size_t)number % ARRAY_SIZE(names)];
}

static void add_crash(struct sweep_results *results, size_t run, const json_t *crash)
{
	json_t *frames = symbols_resolve(json_member_text(crash, "stack"));
	uint64_t hash = hash_stack(frames, false);

	add_cause(results, run, OUTCOME_CRASHED, crash,
		  signal_name(json_integer_value(json_object_get(crash, "signal"))),
		  json_pack("[o]", labelled("crashed", frames)), hash);
}

/* A loop that naps between its polls is caught now asleep and now running. */
static bool may_be_napping(const json_t *frames)
{
	const char *function = json_member_text(json_array_get(frames, 0), "function");

	return strstr(function, "poll") || strstr(function, "select") || strstr(function, "sleep");
}

/* Neither the order of the threads matters, nor how many of a pool stand in one place. */
static void add_hang(struct sweep_results *results, size_t run, const json_t *process)
{
	const json_t *threads = json_object_get(process, "threads");
	json_t *stacks = json_array(), *seen = json_object();
	uint64_t sum = 0;

	for (size_t i = 0; i < json_array_size(threads); i++) {
		const json_t *thread = json_array_get(threads, i);
		bool spins = json_is_true(json_object_get(thread, "spins"));
		json_t *frames = symbols_resolve(json_member_text(thread, "stack"));
		uint64_t hash = hash_stack(frames, spins || may_be_napping(frames));
		char key[20];

		snprintf(key, sizeof(key), "%llx", (unsigned long long)hash);
		if (!json_object_get(seen, key)) {
			json_object_set_new(seen, key, json_true());
			json_array_append_new(stacks, labelled(spins ? "spinning" : "waiting",
							       json_incref(frames)));
			sum += hash;
		}
		json_decref(frames);
	}
	json_decref(seen);
	add_cause(results, run, OUTCOME_HUNG, process, "", stacks, sum);
}

/* Returns whether any counted. A program can do nothing about an object that will not go. */
static bool add_findings(struct sweep_results *results, size_t run, const json_t *point,
			 const json_t *findings)
{
	bool any = false;

	for (size_t i = 0; i < json_array_size(findings); i++) {
		const json_t *finding = json_array_get(findings, i);
		const char *check = json_member_text(finding, "check");
		json_t *calls = json_object_get(finding, "calls");

		if (!strcmp(check, "leaks") && json_is_true(json_object_get(point, "releases")))
			continue;
		add_cause(results, run, OUTCOME_FINDINGS, finding, check, json_incref(calls),
			  hash_stack(json_object_get(json_array_get(calls, 0), "stack"), false));
		any = true;
	}
	return any;
}

/* `uroce run` also rejects a success for the findings that do not count here. */
static bool has_succeeded(const json_t *result)
{
	json_int_t status = json_integer_value(json_object_get(result, "status"));

	return !status || (status == W_EXITCODE(EXIT_REJECTED, 0) &&
			   json_array_size(json_object_get(result, "findings")) &&
			   json_is_true(json_object_get(result, "as_expected")));
}

static enum outcome classify(struct sweep_results *results, size_t run, const json_t *point,
			     const json_t *result)
{
	const json_t *crash = json_object_get(result, "crash"),
		     *hung = json_object_get(result, "hung");
	bool has_findings = add_findings(results, run, point, json_object_get(result, "findings"));

	for (size_t i = 0; i < json_array_size(hung); i++)
		add_hang(results, run, json_array_get(hung, i));
	if (crash)
		add_crash(results, run, crash);
	if (crash || hung)
		return crash ? OUTCOME_CRASHED : OUTCOME_HUNG;
	if (has_findings)
		return OUTCOME_FINDINGS;
	if (!json_is_true(json_object_get(result, "reached")))
		return OUTCOME_NOT_REACHED;
	return has_succeeded(result) ? OUTCOME_SURVIVED : OUTCOME_FAILED;
}

static json_t *exit_status(const json_t *result)
{
	int status = (int)json_integer_value(json_object_get(result, "status"));

	if (status < 0)
		return json_null();
	return json_integer(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

void sweep_results_add(struct sweep_results *results, size_t index, const json_t *point,
		       const json_t *result)
{
	static const char *const kept[] = { "reached", "seconds", "output" };
	enum outcome outcome = classify(results, index, point, result);
	json_t *run = json_array_get(results->runs, index);

	results->totals[OUTCOME_NOT_RUN]--;
	results->totals[outcome]++;
	json_object_set_new(run, "outcome", json_string(outcome_names[outcome]));
	json_object_set_new(run, "status", exit_status(result));
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		json_object_set(run, kept[i], json_object_get(result, kept[i]));
	if (*json_member_text(point, "stack"))
		json_object_set_new(run, "stack",
				    symbols_resolve(json_member_text(point, "stack")));
}

json_t *sweep_results_causes(const struct sweep_results *results)
{
	json_t *sorted = json_array(), *cause;
	const char *key;

	for (enum outcome outcome = OUTCOME_CRASHED; outcome >= OUTCOME_FINDINGS; outcome--)
		json_object_foreach(results->causes, key, cause)
			if (!strcmp(json_member_text(cause, "outcome"), outcome_names[outcome]))
				json_array_append(sorted, cause);
	return sorted;
}

void sweep_results_free(struct sweep_results *results)
{
	json_decref(results->runs);
	json_decref(results->causes);
}
