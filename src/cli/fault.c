/* `uroce fault`. */
#include <jansson.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/session.h"

static void print_json(const struct state *state)
{
	json_t *faults = json_array(), *report = json_pack("{s:o}", "faults", faults);

	for (const struct fault_rule *rule = state->faults;
	     rule < state->faults + MAX_FAULT_RULES && rule->id; rule++)
		json_array_append_new(faults, json_pack("{s:s, s:I}", "rule", rule->text, "fired",
							(json_int_t)load_relaxed(&rule->fired)));
	json_dumpf(report, stdout, JSON_INDENT(2));
	putchar('\n');
	json_decref(report);
}

static void print_table(const struct state *state)
{
	puts(state->faults[0].id ? "       FIRED  RULE" : "no fault rules");
	for (const struct fault_rule *rule = state->faults;
	     rule < state->faults + MAX_FAULT_RULES && rule->id; rule++)
		printf("%12llu  %s\n", (unsigned long long)load_relaxed(&rule->fired), rule->text);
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
	(json ? print_json : print_table)(session.state);
	session_close(&session);
	return EXIT_OK;
}

/* A rule typed with spaces and no quotes arrives in several words. */
static int add(int argc, char **argv)
{
	struct control_request request = { .op = CONTROL_ADD_FAULT };
	char *text = (char *)request.data;
	struct fault_rule rule;
	struct reason reason;

	if (!argc)
		return usage_error("fault", "no rule to add");
	for (int i = 0; i < argc; i++)
		text_append(text, sizeof(request.data), "%s ", argv[i]);
	request.length = strlen(text);
	if (request.length + 1 == sizeof(request.data))
		return usage_error("fault", "a fault rule has at most %d characters",
				   FAULT_TEXT_SIZE - 1);
	if (fault_rule_parse(text, &rule, &reason))
		return usage_error("fault", "%s", reason.text);
	return ask_daemon(&request);
}

int command_fault(int argc, char **argv)
{
	const char *action = argc > 1 ? argv[1] : "";

	if (!strcasecmp(action, "add"))
		return add(argc - 2, argv + 2);
	if (!strcasecmp(action, "list"))
		return list(argc - 2, argv + 2);
	if (strcasecmp(action, "clear") != 0)
		return usage_error("fault", "'%s' is no action; choose add, list or clear", action);
	if (argc > 2)
		return usage_error("fault", "unexpected '%s'", argv[2]);
	return ask_daemon(&(struct control_request){ .op = CONTROL_CLEAR_FAULTS });
}
