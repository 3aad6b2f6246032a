#include "cli/verdict.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/fd.h"
#include "cli/cli.h"
#include "cli/job_outcome.h"
#include "cli/replay.h"
#include "report/json.h"

static FILE *report_file;

static bool wants_expectations(const struct job *job)
{
	return job->options->expectations.count;
}

static bool check_expectations(struct job *job)
{
	struct outcome outcome;
	struct reason reason;
	bool all_met = true;
	char seen[160];

	if (job_read_outcome(job, &outcome, NULL, &reason)) {
		fail("cannot check what was expected: %s", reason.text);
		job->broken = true;
		return true;
	}
	for_each_condition(condition, &job->options->expectations) {
		uint64_t value = outcome_value(&outcome, condition);

		if (condition_holds(condition, value))
			continue;
		fail("expected %s, but %s", condition->text,
		     condition_describe(condition, value, seen, sizeof(seen)));
		all_met = false;
	}
	return all_met;
}

const struct job_observer expect_observer = { .wanted = wants_expectations,
					      .end = check_expectations };

static bool wants_report(const struct job *job)
{
	return job->options->report;
}

/* Now, so that a bad path does not cost the whole run. */
static int open_report(struct job *job, struct reason *reason)
{
	const char *path = job->options->report;
	int fd = strcmp(path, "-") != 0
			 ? fd_own(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666))
			 : fd_own_duplicate(STDOUT_FILENO);

	if (fd >= 0 && (report_file = fdopen(fd, "w")))
		return 0;
	return because(reason, EIO, "cannot write the report to %.150s: %s", path,
		       strerror(fd < 0 ? -fd : errno));
}

static void add_run(json_t *top, const struct job *job, const struct outcome *outcome)
{
	json_t *command = json_array(), *expectations = json_object_get(top, "expectations");
	int status = job_final_status(job);
	char *repeat = replay_command(job);

	for (char **word = job->command; *word; word++)
		json_array_append_new(command, **word ? json_text(*word) : json_string(""));
	for_each_condition(condition, &job->options->expectations) {
		uint64_t value = outcome_value(outcome, condition);

		json_array_append_new(expectations,
				      json_pack("{ss so sb}", "condition", condition->text, "value",
						json_u64(value), "met",
						condition_holds(condition, value)));
	}
	json_object_set_new(top, "command", command);
	if (WIFEXITED(status))
		json_object_set_new(top, "exit_status", json_integer(WEXITSTATUS(status)));
	else
		json_object_set_new(top, "signal", json_integer(WTERMSIG(status)));
	json_object_set_new(top, "repeat", json_text(repeat));
	free(repeat);
}

static int print_report(const struct job *job, struct reason *reason)
{
	struct report report = { 0 };
	struct outcome outcome;
	int error = job_read_outcome(job, &outcome, &report, reason);

	if (!error) {
		json_t *top = outcome_to_json(&outcome, &report);

		add_run(top, job, &outcome);
		json_print(report_file, top);
		if (fflush(report_file) || ferror(report_file))
			error = because(reason, EIO, "%m");
	}
	report_free(&report);
	return error;
}

static bool write_report(struct job *job)
{
	struct reason reason;

	if (print_report(job, &reason)) {
		fail("cannot write the report to %s: %s", job->options->report, reason.text);
		job->broken = true;
	}
	fclose(report_file);
	return true;
}

const struct job_observer report_observer = { .wanted = wants_report,
					      .begin = open_report,
					      .end = write_report };
