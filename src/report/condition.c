#include "report/condition.h"

#include <ctype.h>

#include "base/text.h"
#include "report/catalog.h"

#define OPERATOR_CHARACTERS "<>=!"

static const char *const subject_names[] = {
	[SUBJECT_QP_FAILURES] = "qp_failures",	 [SUBJECT_FINDINGS] = "findings",
	[SUBJECT_FAULTS_FIRED] = "faults_fired", [SUBJECT_FAILOVERS] = "failovers",
	[SUBJECT_LISTENING] = "listening",
};

static bool find_subject(const char *name, struct condition *condition)
{
	int subject = text_find(name, subject_names, ARRAY_SIZE(subject_names));

	if (subject >= 0) {
		condition->subject = subject;
		condition->name = subject_names[subject];
		return true;
	}
	for (unsigned int i = 0; i < counter_name_count; i++) {
		if (strcasecmp(counter_name_at(i).name, name) != 0)
			continue;
		condition->subject = SUBJECT_COUNTER;
		condition->name = counter_name_at(i).name;
		condition->counter = counter_name_at(i).info;
		return true;
	}
	for (enum port_counter i = 0; i < PORT_COUNTERS; i++) {
		if (strcasecmp(port_counter_infos[i].file, name) != 0)
			continue;
		condition->subject = SUBJECT_PORT_COUNTER;
		condition->name = port_counter_infos[i].file;
		condition->port_counter = i;
		return true;
	}
	return false;
}

static int unknown_subject(const char *name, struct reason *reason)
{
	const char *nearest = name[0] ? catalog_nearest(name) : NULL;

	for (size_t i = 0; i < ARRAY_SIZE(subject_names); i++)
		if (text_edit_distance(name, subject_names[i]) <= 2)
			nearest = subject_names[i];
	if (nearest && find_subject(nearest, &(struct condition){ 0 }))
		return because(reason, EINVAL, "there is no counter named '%s'; the nearest is %s",
			       name, nearest);
	return because(
		reason, EINVAL,
		"there is no counter named '%s'; choose listening, qp_failures, findings, faults_fired, or one from `uroce stat --all`",
		name);
}

/* Returns how many characters it has, or 0 for none that we know. */
static size_t parse_operator(const char *text, unsigned int *orderings)
{
	static const struct {
		const char *text;
		unsigned int orderings;
	} operators[] = { { "=", IS_EQUAL },
			  { "==", IS_EQUAL },
			  { "!=", IS_LESS | IS_GREATER },
			  { "<", IS_LESS },
			  { "<=", IS_LESS | IS_EQUAL },
			  { ">", IS_GREATER },
			  { ">=", IS_GREATER | IS_EQUAL } };
	size_t length = strspn(text, OPERATOR_CHARACTERS);

	for (size_t i = 0; i < ARRAY_SIZE(operators); i++) {
		if (strlen(operators[i].text) == length &&
		    !strncmp(operators[i].text, text, length)) {
			*orderings = operators[i].orderings;
			return length;
		}
	}
	return 0;
}

static bool skip_prefix(const char **text, const char *prefix)
{
	bool found = !strncmp(*text, prefix, strlen(prefix));

	*text += found ? strlen(prefix) : 0;
	return found;
}

static int parse_port(const char *text, struct condition *condition, struct reason *reason)
{
	uint64_t port;

	condition->listeners = skip_prefix(&text, "cm:")    ? LISTENER_CM
			       : skip_prefix(&text, "tcp:") ? LISTENER_TCP
							    : LISTENER_CM | LISTENER_TCP;
	if (condition->orderings != IS_EQUAL || text_to_integer(text, UINT16_MAX, &port) || !port)
		return because(
			reason, EINVAL,
			"'%s' names no port; give listening=PORT, from 1 to 65535, or cm:PORT or tcp:PORT",
			condition->text);
	condition->port = port;
	condition->bound = 1;
	return 0;
}

static bool counts_bytes(const struct condition *condition)
{
	const struct counter_info *info = condition->counter;

	return info && (info->kind == KIND_BYTES ||
			(counter_is_gauge(info) && info->cell == RESOURCE_MEMORY));
}

static int parse_bound(const char *text, struct condition *condition, struct reason *reason)
{
	double number;

	if (!text_to_integer(text, UINT64_MAX, &condition->bound))
		return 0;
	if (text_to_quantity(text, byte_units, &number) ||
	    (!counts_bytes(condition) && number != (double)(uint64_t)number))
		return because(reason, EINVAL,
			       "'%s' is no value for %s; give a whole number, as in 0, 100 or 1M",
			       text, condition->name);
	condition->bound = (uint64_t)number;
	return 0;
}

static bool copy_without_spaces(char *to, size_t size, const char *from)
{
	size_t length = 0;

	for (; *from && length + 1 < size; from++)
		if (!isspace((unsigned char)*from))
			to[length++] = *from;
	to[length] = '\0';
	text_make_printable(to);
	return !*from;
}

int condition_parse(const char *text, struct condition *condition, struct reason *reason)
{
	char folded[sizeof(condition->text)], *rest;
	size_t operator_length;

	memset(condition, 0, sizeof(*condition));
	if (!copy_without_spaces(condition->text, sizeof(condition->text), text))
		return because(reason, EINVAL, "a condition has at most %zu characters",
			       sizeof(folded) - 1);
	text_fold(folded, sizeof(folded), condition->text);
	rest = folded + strcspn(folded, OPERATOR_CHARACTERS);
	operator_length = parse_operator(rest, &condition->orderings);
	if (!operator_length)
		return because(
			reason, EINVAL,
			"'%.60s' is no condition; compare with =, !=, <, <=, > or >=, and quote it against the shell, as in 'tx_bytes>1M'",
			condition->text);
	*rest = '\0';
	for (char *hyphen; (hyphen = strchr(folded, '-'));)
		*hyphen = '_';
	if (!find_subject(folded, condition))
		return unknown_subject(folded, reason);
	return (condition->subject == SUBJECT_LISTENING ? parse_port : parse_bound)(
		rest + operator_length, condition, reason);
}

int conditions_add(struct conditions *conditions, const char *text, struct reason *reason)
{
	int error;

	if (conditions->count == MAX_CONDITIONS)
		return because(reason, EINVAL, "there can be at most %d conditions",
			       MAX_CONDITIONS);
	error = condition_parse(text, &conditions->items[conditions->count], reason);
	conditions->count += !error;
	return error;
}

bool condition_holds(const struct condition *condition, uint64_t value)
{
	if (value == condition->bound)
		return condition->orderings & IS_EQUAL;
	return condition->orderings & (value < condition->bound ? IS_LESS : IS_GREATER);
}

const char *condition_describe(const struct condition *condition, uint64_t value, char *text,
			       size_t size)
{
	text[0] = '\0';
	if (condition->subject == SUBJECT_LISTENING) {
		text_append(text, size, "%s listens on port %u", value ? "a program" : "nothing",
			    condition->port);
		return text;
	}
	text_append(text, size, "%s is %s", condition->name, format_count(value).text);
	if (counts_bytes(condition) && value >= KIB)
		text_append(text, size, " (%s)", format_bytes((double)value).text);
	return text;
}
