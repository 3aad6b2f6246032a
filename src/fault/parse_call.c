#include "fault/parse_call.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/errno_name.h"
#include "base/text.h"
#include "device/calls.h"
#include "device/connection_fault.h"

/* The rule's text has been folded like any other, but these names have a spelling of their own. */
static void respell(struct fault_rule *rule, const char *key, const char *name)
{
	char *value = strstr(rule->text, key);

	if (value && name && strcspn(value + strlen(key), ",") == strlen(name))
		/* NOLINTNEXTLINE(bugprone-not-null-terminated-result): it is in the middle */
		memcpy(value + strlen(key), name, strlen(name));
}

static enum call_name nearest_call(const char *name)
{
	enum call_name nearest = CALL_ANY;

	for (enum call_name each = CALL_ANY; each < CALL_NAMES; each++)
		if (text_edit_distance(name, call_infos[each].name) <
		    text_edit_distance(name, call_infos[nearest].name))
			nearest = each;
	return nearest;
}

int fault_parse_call(struct fault_rule *rule, const char *text, struct reason *reason)
{
	const struct call_info *info;
	char name[48];

	copy_string(name, sizeof(name), text);
	for (char *dash; (dash = strchr(name, '-'));)
		*dash = '_';
	if (!*name)
		return because(reason, EINVAL, "call needs a name, as in call=ibv_reg_mr");
	rule->value = nearest_call(name);
	info = &call_infos[rule->value];
	if (strcmp(name, info->name) != 0)
		return because(reason, EINVAL,
			       "'%s' is no call that a rule can fail; the nearest is %s", name,
			       info->name);
	if (!info->error)
		return because(reason, EINVAL, "%s cannot fail; choose a call that can", name);
	respell(rule, "call=", info->name);
	return 0;
}

int fault_parse_errno(struct fault_rule *rule, const char *text, struct reason *reason)
{
	int error = errno_parse(text);

	if (error < 0)
		return because(reason, EINVAL,
			       "'%.40s' is no errno; give a name such as ENOMEM, or its number",
			       text);
	rule->error = error;
	if (isalpha((unsigned char)*text) && !strcasecmp(text, errno_name(error)))
		respell(rule, ",errno=", errno_name(error));
	return 0;
}

int fault_parse_site(struct fault_rule *rule, const char *text, struct reason *reason)
{
	bool is_whole = strlen(text) == 8 && strspn(text, "0123456789abcdef") == 8;

	rule->site = is_whole ? strtoul(text, NULL, 16) : 0;
	return rule->site
		       ? 0
		       : because(reason, EINVAL,
				 "'%.40s' is no site; give the 8 digits that `uroce sweep` prints",
				 text);
}

int fault_parse_connection(struct fault_rule *rule, const char *text, struct reason *reason)
{
	int fault = text_find(text, connection_fault_names, CONNECTION_FAULTS);
	char choices[80];

	if (fault < 0)
		return because(reason, EINVAL, "'%.40s' is no value for connection; choose %s",
			       text,
			       text_choices(choices, sizeof(choices), connection_fault_names,
					    CONNECTION_FAULTS));
	rule->value = fault;
	rule->step = fault >= CONNECTION_DISCONNECT ? STEP_READY : STEP_REQUEST;
	return 0;
}

int fault_parse_step(struct fault_rule *rule, const char *text, struct reason *reason)
{
	const char *names[CONNECTION_STEPS] = { NULL };
	char choices[80];
	int step, end = 0;

	for (step = 0; step < CONNECTION_STEPS; step++) {
		if (!connection_fault_suits(rule->value, step))
			continue;
		names[step] = connection_step_names[step];
		end = step + 1;
	}
	step = text_find(text, names, end);
	if (step < 0)
		return because(reason, EINVAL, "'%.40s' is no step for connection=%s; choose %s",
			       text, connection_fault_names[rule->value],
			       text_choices(choices, sizeof(choices), names, end));
	rule->step = step;
	return 0;
}
