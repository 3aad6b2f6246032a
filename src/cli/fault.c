#include "cli/fault.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/host_option.h"
#include "cli/session.h"
#include "cli/status_json.h"
#include "fault/parse.h"

static void print_json(const struct state *state, unsigned int host)
{
	json_print(stdout, json_pack("{s:o}", "faults", status_faults_json(state, host)));
}

/* Scripts read the columns by position, so a new one goes last. */
static void print_table(const struct state *state, unsigned int host)
{
	int width = (int)strlen("RULE");
	struct rule_list rules;

	rule_list_read(&rules, state, host);
	if (!rules.count) {
		puts("no fault rules");
		return;
	}
	for (const struct rule_row *rule = rules.rows; rule < rules.rows + rules.count; rule++)
		width = (int)max_u64(width, strlen(rule->text));
	printf("%12s  %-*s  ID\n", "FIRED", width, "RULE");
	for (const struct rule_row *rule = rules.rows; rule < rules.rows + rules.count; rule++)
		printf("%12llu  %-*s  %u\n", (unsigned long long)rule->fired, width, rule->text,
		       rule->id);
}

static int list(int argc, char **argv)
{
	bool json = argc > 0 && !strcmp(argv[0], "--json");
	struct session session;
	struct reason reason;

	if (argc > json)
		return usage_error("fault", "unexpected '%s'", argv[json]);
	if (session_join(&session, &reason))
		return fail("%s", reason.text);
	(json ? print_json : print_table)(session.state, session.host);
	session_close(&session);
	return EXIT_OK;
}

/* The devices of a plain run go with it, and no job is there to tell their seed. */
static void mention_fleeting_seed(const struct state *state, uint32_t id)
{
	if (state->persistent || state->settings.seeded || getenv("UROCE_JOB"))
		return;
	for_each_fault_rule(rule, state->faults)
		if (rule->id == id && fault_rule_takes_chances(rule) && !rule->seeded)
			log_line(LOG_WARN, "to repeat this rule's faults, run with --seed %llu",
				 (unsigned long long)state->settings.seed);
}

static int add_and_print_id(struct control_request *request)
{
	struct control_reply reply;
	struct session session;
	int error = session_join(&session, &reply.reason);

	if (error)
		return fail("%s", reply.reason.text);
	error = session_call(&session, request, &reply);
	if (!error) {
		printf("%u\n", reply.number);
		mention_fleeting_seed(session.state, reply.number);
	}
	session_close(&session);
	return error ? fail("%s", reply.reason.text) : EXIT_OK;
}

static bool names_a_host(const struct host_list *hosts, const char *text)
{
	struct fault_rule rule;
	struct reason ignored;

	return !fault_rule_parse_among(hosts, text, &rule, &ignored) && rule.hosts;
}

/* Checks the rule against the cluster that is up, if any, and adds the host that --host names. */
static int complete_rule(char *text, size_t size, struct reason *reason)
{
	struct host_list hosts = { 0 };
	unsigned int host = NO_HOST;
	struct fault_rule rule;
	struct session session;

	if (!session_join(&session, reason)) {
		hosts = session.state->settings.hosts;
		host = session.host;
		session_close(&session);
	}
	if (host < hosts.count && !names_a_host(&hosts, text))
		text_append(text, size, "host=%s", hosts.entries[host].name);
	return fault_rule_parse_among(&hosts, text, &rule, reason);
}

/* An unquoted rule with spaces arrives as several arguments. */
static int add(int argc, char **argv)
{
	struct control_request request = { .op = CONTROL_ADD_FAULT };
	char *text = (char *)request.data;
	struct reason reason;

	if (!argc)
		return usage_error("fault", "no rule to add");
	for (int i = 0; i < argc; i++)
		text_append(text, sizeof(request.data), "%s ", argv[i]);
	if (strlen(text) + 1 == sizeof(request.data))
		return usage_error("fault", "a fault rule has at most %d characters",
				   FAULT_TEXT_SIZE - 1);
	if (complete_rule(text, sizeof(request.data), &reason))
		return usage_error("fault", "%s", reason.text);
	request.length = strlen(text);
	return add_and_print_id(&request);
}

/* $UROCE_HOST is only a default, which an id overrides. */
static bool contradicts_host_option(uint32_t id)
{
	struct session session;
	struct reason ignored;
	bool elsewhere = false;

	if (!host_option_was_given() || session_join(&session, &ignored))
		return false;
	for_each_fault_rule(rule, session.state->faults)
		elsewhere |=
			rule->id == id && rule->hosts && !(rule->hosts & HOST_BIT(session.host));
	session_close(&session);
	return elsewhere;
}

static int remove_rule(int argc, char **argv)
{
	char folded[24];
	uint64_t id;

	if (argc != 1)
		return usage_error("fault", "give the id of one rule to remove");
	if (!text_fold(folded, sizeof(folded), argv[0]) || text_to_integer(folded, UINT32_MAX, &id))
		return usage_error(
			"fault", "'%.40s' is no rule's id; `uroce fault list` shows them", argv[0]);
	if (contradicts_host_option(id))
		return fail(
			"rule %u does not apply to host %s; check its id with `uroce fault list`, or leave --host out",
			(unsigned int)id, control_host());
	return ask_daemon(&(struct control_request){ .op = CONTROL_REMOVE_FAULT, .number = id });
}

int command_fault(int argc, char **argv)
{
	const char *action = argc > 1 ? argv[1] : "";

	if (!strcasecmp(action, "add"))
		return add(argc - 2, argv + 2);
	if (!strcasecmp(action, "list"))
		return list(argc - 2, argv + 2);
	if (!strcasecmp(action, "remove"))
		return remove_rule(argc - 2, argv + 2);
	if (strcasecmp(action, "clear") != 0)
		return usage_error("fault", "'%s' is no action; choose add, remove, list or clear",
				   action);
	if (argc > 2)
		return usage_error("fault", "unexpected '%s'", argv[2]);
	return ask_daemon(&(struct control_request){ .op = CONTROL_CLEAR_FAULTS });
}
