#include "cli/replay.h"

#include <stdlib.h>

#include "cli/cli.h"
#include "cli/job_outcome.h"
#include "cli/shell.h"

/* Whether the devices had a life before this run. */
static bool devices_were_in_use;

/*
 * A job that is supervised anyway gets this too, and so does one that starts a cluster or gives a
 * seed, since its script may add rules. One inside another job leaves it to that one.
 */
static bool wants_replay(const struct job *job)
{
	const struct device_options *options = job->options;

	if (job->observers || options->report || options->settings.seeded ||
	    (options->settings.hosts.count && job->session->host == NO_HOST))
		return true;
	return fault_rules_in_force(job->session->state->faults) &&
	       (options->given || !getenv("UROCE_JOB"));
}

static int note_devices(struct job *job, struct reason *reason)
{
	const struct state *state = job->session->state;

	devices_were_in_use = state->persistent || state->processes_used;
	return 0;
}

static void put_option(FILE *out, const char *name, const char *value, bool joined)
{
	fprintf(out, " --%s", name);
	if (!value)
		return;
	fputc(joined ? '=' : ' ', out);
	shell_quote(out, value);
}

/* The devices may have been started by another command, so their options come from the state. */
static void put_device_options(FILE *out, const struct job *job)
{
	const struct state *state = job->session->state;
	char options[OPTIONS_SIZE], *rest = options;
	struct rule_list rules = { 0 };

	settings_describe(&state->settings, options);
	for (char *word; (word = strsep(&rest, " "));) {
		if (!*word)
			continue;
		fputc(' ', out);
		shell_quote(out, word);
	}
	for_each_fault_rule(rule, job->before.rules)
		rule_list_add(&rules, rule, NULL);
	rule_list_sort(&rules);
	for (size_t i = 0; i < rules.count; i++)
		put_option(out, "fault", rules.rows[i].text, false);
	fprintf(out, " --seed %llu", (unsigned long long)state->settings.seed);
}

char *replay_command(const struct job *job)
{
	const char *host = state_host_name(job->session->state, job->session->host);
	const struct device_options *options = job->options;
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	shell_quote(out, program_invocation_name);
	fputs(" run", out);
	put_device_options(out, job);
	if (*host)
		put_option(out, "host", host, false);
	for (size_t i = 0; i < options->run_option_count; i++)
		put_option(out, options->run_options[i].name, options->run_options[i].value,
			   options->run_options[i].value_is_optional);
	fputs(" --", out);
	for (char **word = job->command; *word; word++) {
		fputc(' ', out);
		shell_quote(out, *word);
	}
	fclose(out);
	return text;
}

static void point_out_idle_rules(const struct outcome *outcome)
{
	struct rule_list rules;

	outcome_read_rules(outcome, &rules);
	for (const struct rule_row *rule = rules.rows; rule < rules.rows + rules.count; rule++)
		if (!rule->has_ever_fired)
			log_line(LOG_WARN, "the rule %s never fired; check its selectors",
				 rule->text);
}

static bool review_rules(struct job *job)
{
	struct outcome outcome = job_outcome(job);
	uint64_t fired = outcome_faults_fired(&outcome);
	char *command;

	point_out_idle_rules(&outcome);
	if (!job_final_status(job) || !fired || !(command = replay_command(job)))
		return true;
	fail("the run failed after %s injected %s. To repeat it%s:", format_count(fired).text,
	     fired == 1 ? "fault" : "faults",
	     devices_were_in_use ? ", on fresh devices and with the same other programs" : "");
	fprintf(stderr, "  %s\n", command);
	free(command);
	return true;
}

const struct job_observer replay_observer = { .wanted = wants_replay,
					      .begin = note_devices,
					      .end = review_rules };
