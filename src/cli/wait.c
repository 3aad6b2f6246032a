#include "cli/wait.h"

#include <getopt.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/listeners.h"
#include "report/outcome.h"

#define DEFAULT_TIMEOUT (30 * SECOND)
#define POLL_INTERVAL (10 * MILLISECOND)

struct wait {
	struct conditions conditions;
	uint64_t timeout;
	struct session session; /* its state is NULL until the devices are up */
	uint64_t values[MAX_CONDITIONS];
};

static int parse_arguments(struct wait *wait, int argc, char **argv)
{
	static const struct option table[] = { { "timeout", required_argument, NULL, 't' }, { 0 } };
	struct reason reason;
	int option;

	while ((option = getopt_long(argc, argv, ":", table, NULL)) != -1) {
		if (option != 't')
			return option_error(option, argv);
		if (text_to_timeout(optarg, &wait->timeout))
			return usage_error("wait",
					   "--timeout takes a time, as 500ms or 2min, not '%s'",
					   optarg);
	}
	if (optind == argc)
		return usage_error("wait", "no condition to wait for");
	for (int i = optind; i < argc; i++)
		if (conditions_add(&wait->conditions, argv[i], &reason))
			return usage_error("wait", "%s", reason.text);
	return EXIT_OK;
}

/* Returns 1 if all the conditions hold. */
static int read_values(struct wait *wait, struct reason *reason)
{
	struct outcome outcome = { .state = wait->session.state, .host = wait->session.host };
	uint64_t *value = wait->values;
	bool all_hold = true;

	outcome_add_devices(&outcome);
	for_each_condition(condition, &wait->conditions) {
		bool is_port = condition->subject == SUBJECT_LISTENING;
		int listens = is_port ? listeners_find(&wait->session, condition, reason) : 0;

		if (listens < 0)
			return listens;
		*value = is_port ? (uint64_t)listens : outcome_value(&outcome, condition);
		all_hold &= condition_holds(condition, *value++);
	}
	return all_hold;
}

/* As read_values(), but returns -ESRCH while there are no devices, which may yet start. */
static int look(struct wait *wait, struct reason *reason)
{
	int result;

	if (wait->session.state && load_acquire(&wait->session.state->removed))
		session_close(&wait->session);
	if (!wait->session.state && (result = session_join(&wait->session, reason)))
		return result;
	result = read_values(wait, reason);
	if (result >= 0)
		return result;
	session_close(&wait->session); /* the daemon has gone, and joining again replaces it */
	return -ESRCH;
}

static int report_timeout(const struct wait *wait, const struct reason *no_values)
{
	double seconds = (double)wait->timeout / SECOND;
	const uint64_t *value = wait->values;
	char seen[160];

	for_each_condition(condition, &wait->conditions) {
		if (no_values || !condition_holds(condition, *value))
			fail("timed out after %g s waiting for %s: %s", seconds, condition->text,
			     no_values ? no_values->text
				       : condition_describe(condition, *value, seen, sizeof(seen)));
		value++;
	}
	return EXIT_FAILED;
}

static int wait_until_all_hold(struct wait *wait)
{
	uint64_t deadline = clock_now() + wait->timeout;
	struct reason reason;

	for (;;) {
		bool is_last = clock_now() >= deadline;
		int result = look(wait, &reason);

		if (result > 0)
			return EXIT_OK;
		if (result < 0 && result != -ESRCH)
			return fail("%s", reason.text);
		if (is_last)
			return report_timeout(wait, result ? &reason : NULL);
		clock_sleep(POLL_INTERVAL);
	}
}

int command_wait(int argc, char **argv)
{
	struct wait wait = { .timeout = DEFAULT_TIMEOUT };
	int status = parse_arguments(&wait, argc, argv);

	if (!status)
		status = wait_until_all_hold(&wait);
	if (wait.session.state)
		session_close(&wait.session);
	return status;
}
