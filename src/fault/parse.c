#include "fault/parse.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "fault/parse_call.h"

#define MAX_DELAY (60 * SECOND)
#define DEFAULT_HOLD MILLISECOND
#define MIN_RATE 1000

const char *const fault_kind_names[FAULT_KINDS] = {
	NULL,	     "drop",	  "corrupt",  "duplicate",    "reorder", "delay",    "ecn",
	"rate",	     "rnr",	  "nak",      "bad-response", "memory",	 "qp-fatal", "cq-error",
	"cq-load",   "srq-error", "srq-load", "device-fatal", "create",	 "gid-move", "late",
	"unordered", "arm-race",  "call",     "connection",
};

enum key {
	KEY_PROBABILITY,
	KEY_AFTER,
	KEY_COUNT,
	KEY_SEED,
	KEY_DURATION,
	KEY_HOST,
	KEY_DEVICE,
	KEY_QP,
	KEY_OPCODE,
	KEY_PEER,
	KEY_DIRECTION,
	KEY_JITTER,
	KEY_HOLD,
	KEY_SITE,
	KEY_ERRNO,
	KEY_STEP,
	KEYS,
};

#define TRAFFIC_KEYS                                                               \
	(1 << KEY_SITE | 1 << KEY_PROBABILITY | 1 << KEY_AFTER | 1 << KEY_OPCODE | \
	 1 << KEY_DIRECTION)

static const char *const key_names[KEYS] = {
	[KEY_PROBABILITY] = "probability",
	[KEY_AFTER] = "after",
	[KEY_COUNT] = "count",
	[KEY_SEED] = "seed",
	[KEY_DURATION] = "duration",
	[KEY_HOST] = "host",
	[KEY_DEVICE] = "device",
	[KEY_QP] = "qp",
	[KEY_OPCODE] = "opcode",
	[KEY_PEER] = "peer",
	[KEY_DIRECTION] = "direction",
	[KEY_JITTER] = "jitter",
	[KEY_HOLD] = "hold",
	[KEY_SITE] = "site",
	[KEY_ERRNO] = "errno",
	[KEY_STEP] = "step",
};
static const char *const class_names[TRAFFIC_CLASSES] = { "send", "write",	   "read", "atomic",
							  "cm",	  "read-response", "ack",  "cnp" };
static const char *const direction_names[] = { NULL, "tx", "rx", "both" };
static const char *const nak_names[] = { "sequence", "invalid", "access", "operation" };

struct parser {
	const char *typed; /* the rule before its case was folded */
	const struct host_list *hosts;
	struct fault_rule *rule;
	struct reason *reason;
	uint32_t keys_seen;
};

static int choose(struct parser *parser, const char *what, const char *word,
		  const char *const names[], size_t count)
{
	int index = text_find(word, names, count);
	char choices[256];

	if (index >= 0)
		return index;
	return because(parser->reason, EINVAL, "'%.40s' is no %s; choose %s", word, what,
		       text_choices(choices, sizeof(choices), names, count));
}

static int parse_probability(struct parser *parser, const char *text)
{
	double value;

	if (text_to_quantity(text, probability_units, &value) || value > 1)
		return because(parser->reason, EINVAL,
			       "'%s' is no probability; give 0 to 1, or 0%% to 100%%", text);
	parser->rule->probability = (uint64_t)(value * PROBABILITY_ONE + 0.5);
	return 0;
}

static int parse_duration(struct parser *parser, const char *text, uint64_t *duration)
{
	double value = 0;

	if (strcmp(text, "0") != 0 &&
	    (text_to_quantity(text, time_units, &value) || value > MAX_DELAY))
		return because(
			parser->reason, EINVAL,
			"'%s' is no duration; give up to 60s with ns, us, ms or s, as in 5ms",
			text);
	*duration = (uint64_t)(value + 0.5);
	return 0;
}

/* Only its case tells 1GB/s from 1Gb/s. 1GBit and 1GBPS are taken for bits. */
static bool rate_is_in_bytes(const char *typed)
{
	const char *value = strchr(typed, '=');
	char *unit;

	if (!value)
		return false;
	strtod(value + 1, &unit);
	while (isspace((unsigned char)*unit) || (*unit && strchr("kKmMgGtTi", *unit)))
		unit++;
	return unit[0] == 'B' && tolower((unsigned char)unit[1]) != 'i' && unit[1] != 'P';
}

static int parse_rate(struct parser *parser, const char *text)
{
	double value;

	if (rate_is_in_bytes(parser->typed))
		return because(
			parser->reason, EINVAL,
			"a rate counts bits, not bytes; multiply by 8 and give it as in 100mbit or 1Gb/s");
	if (text_to_quantity(text, bit_rate_units, &value) || value < MIN_RATE)
		return because(parser->reason, EINVAL,
			       "'%s' is no rate; give 1kbit or more, as in 100mbit or 1Gb/s", text);
	parser->rule->value = (uint64_t)(value + 0.5);
	return 0;
}

static int parse_number(struct parser *parser, enum key key, const char *text, uint64_t min,
			uint64_t max, uint64_t *value)
{
	if (text_to_count(text, max, value) || *value < min)
		return because(parser->reason, EINVAL,
			       "'%s' is no value for %s; give a whole number from %llu to %llu",
			       text, key_names[key], (unsigned long long)min,
			       (unsigned long long)max);
	return 0;
}

/* Opcodes may be joined by '+'. */
static int parse_classes(struct parser *parser, char *text)
{
	for (char *word; (word = strsep(&text, "+"));) {
		int class = choose(parser, "opcode", word, class_names, TRAFFIC_CLASSES);

		if (class < 0)
			return class;
		parser->rule->classes |= 1U << class;
	}
	return 0;
}

/* Both host= and device=HOST:NAME choose hosts. */
static int parse_hosts(struct parser *parser, const char *text)
{
	uint64_t before = parser->rule->hosts;
	int error = host_list_choose_set(parser->hosts, text, '+', &parser->rule->hosts,
					 parser->reason);

	if (!error && before && before != parser->rule->hosts)
		return because(parser->reason, EINVAL,
			       "host= and device= name different hosts; keep one");
	return error;
}

static int parse_device(struct parser *parser, char *text)
{
	int error = strchr(text, ':') ? parse_hosts(parser, strsep(&text, ":")) : 0;
	uint64_t index;

	if (error)
		return error;
	if (strncmp(text, "uroce", 5) != 0 ||
	    text_to_integer(text + 5, MAX_HOST_DEVICES - 1, &index))
		return because(parser->reason, EINVAL, "'%s' is no device; give uroce0 to uroce%d",
			       text, MAX_HOST_DEVICES - 1);
	parser->rule->devices = 1 << index;
	parser->rule->names_device = true;
	return 0;
}

static int parse_peer(struct parser *parser, const char *text)
{
	struct fault_rule *rule = parser->rule;

	if (!gid_parse(text, &rule->peer) && !gid_is_wildcard(&rule->peer))
		return 0;
	if (parser->hosts->count && isalpha((unsigned char)*text))
		return host_list_choose_set(parser->hosts, text, '+', &rule->peer_hosts,
					    parser->reason);
	return because(
		parser->reason, EINVAL,
		"'%s' is no peer; give an IPv4 or IPv6 address, or in a cluster a host's name",
		text);
}

static int parse_selector(struct parser *parser, enum key key, char *text)
{
	struct fault_rule *rule = parser->rule;
	uint64_t number = 0;
	int result;

	switch (key) {
	case KEY_PROBABILITY:
		return parse_probability(parser, text);
	case KEY_AFTER:
		return parse_number(parser, key, text, 0, UINT32_MAX, &rule->after);
	case KEY_COUNT:
		return parse_number(parser, key, text, 1, UINT32_MAX, &rule->count);
	case KEY_SEED:
		rule->seeded = true;
		return parse_number(parser, key, text, 0, INT64_MAX, &rule->seed);
	case KEY_DURATION:
		if (text_to_duration(text, &rule->duration) || !rule->duration)
			return because(
				parser->reason, EINVAL,
				"'%s' is no duration; give a time above 0, as in 500ms, 2s or 5min",
				text);
		return 0;
	case KEY_HOST:
		return parse_hosts(parser, text);
	case KEY_DEVICE:
		return parse_device(parser, text);
	case KEY_QP:
		result = parse_number(parser, key, text, 1, QPN_MASK, &number);
		rule->qpn = number;
		return result;
	case KEY_SITE:
		return fault_parse_site(rule, text, parser->reason);
	case KEY_ERRNO:
		return fault_parse_errno(rule, text, parser->reason);
	case KEY_STEP:
		return fault_parse_step(rule, text, parser->reason);
	case KEY_OPCODE:
		return parse_classes(parser, text);
	case KEY_PEER:
		return parse_peer(parser, text);
	case KEY_DIRECTION:
		result = choose(parser, "direction", text, direction_names,
				ARRAY_SIZE(direction_names));
		rule->directions = result;
		return result < 0 ? result : 0;
	case KEY_HOLD:
		result = parse_duration(parser, text, &rule->value);
		return result || rule->value
			       ? result
			       : because(parser->reason, EINVAL,
					 "'%s' holds nothing; give a time above 0, as in 5ms",
					 text);
	default:
		return parse_duration(parser, text, &rule->jitter);
	}
}

static bool key_suits_kind(enum key key, enum fault_kind kind)
{
	if (kind == FAULT_GID_MOVE)
		return key == KEY_HOST || key == KEY_DEVICE;
	if (key == KEY_ERRNO)
		return kind == FAULT_CALL || kind == FAULT_CREATE;
	if (key == KEY_STEP)
		return kind == FAULT_CONNECTION;
	if (kind == FAULT_CALL)
		return key <= KEY_PEER || key == KEY_SITE;
	if (kind == FAULT_CONNECTION)
		return key <= KEY_DEVICE || key == KEY_PEER;
	if (key == KEY_JITTER)
		return kind == FAULT_DELAY;
	if (key == KEY_HOLD)
		return FAULT_BIT(kind) & TIMING_FAULTS;
	if (key == KEY_DIRECTION && kind >= FAULT_RNR && kind <= FAULT_BAD_RESPONSE)
		return false;
	return kind != FAULT_CREATE || key <= KEY_DEVICE;
}

static int parse_key(struct parser *parser, char *value)
{
	const char *name = strsep(&value, "=");
	int key = choose(parser, "selector", name, key_names, KEYS);

	if (key < 0 && !value && host_list_find(parser->hosts, name) >= 0)
		return because(
			parser->reason, EINVAL,
			"'%s' is a host, not a selector; join several hosts with +, as in host=a+b or peer=a+b",
			name);
	if (key < 0)
		return key;
	if (!key_suits_kind(key, parser->rule->kind))
		return because(parser->reason, EINVAL, "'%s' does not apply to %s; leave it out",
			       key_names[key], fault_kind_names[parser->rule->kind]);
	if (parser->keys_seen >> key & 1)
		return because(parser->reason, EINVAL, "'%s' is given twice; keep one",
			       key_names[key]);
	if (!value)
		return because(parser->reason, EINVAL, "'%s' needs a value, as in %s=VALUE",
			       key_names[key], key_names[key]);
	parser->keys_seen |= 1U << key;
	return parse_selector(parser, key, value);
}

static int parse_kind_value(struct parser *parser, const char *value)
{
	struct fault_rule *rule = parser->rule;
	const char *text = value ? value : "";
	int index;

	switch (rule->kind) {
	case FAULT_DELAY:
		return parse_duration(parser, text, &rule->value);
	case FAULT_RATE:
		return parse_rate(parser, text);
	case FAULT_NAK:
		index = choose(parser, "value for nak", text, nak_names, ARRAY_SIZE(nak_names));
		rule->value = AETH_NAK + index;
		return index < 0 ? index : 0;
	case FAULT_CALL:
		return fault_parse_call(rule, text, parser->reason);
	case FAULT_CONNECTION:
		return fault_parse_connection(rule, text, parser->reason);
	case FAULT_CREATE:
		index = choose(parser, "value for create", text, resource_names,
			       RESOURCE_DEVICE_MEMORY);
		rule->value = index;
		return index < 0 ? index : 0;
	case FAULT_GID_MOVE:
		return value ? because(parser->reason, EINVAL,
				       "gid-move takes no value; leave '=%.40s' out", value)
			     : 0;
	default:
		if (!value)
			return 0;
		parser->keys_seen |= 1 << KEY_PROBABILITY;
		return parse_probability(parser, value);
	}
}

static int parse_kind(struct parser *parser, char *value)
{
	struct fault_rule *rule = parser->rule;
	int kind = choose(parser, "fault", strsep(&value, "="), fault_kind_names, FAULT_KINDS);

	if (kind < 0)
		return kind;
	rule->kind = kind;
	rule->probability = PROBABILITY_ONE;
	/* Without a count, device-fatal would also fail every context that is opened later. */
	rule->count = kind == FAULT_DEVICE_FATAL ? 1 : UNLIMITED;
	/* Within a host each packet is both sent and received, so "both" would match it twice. */
	rule->directions = FAULT_BIT(kind) & PACKET_FAULTS ? DIRECTION_TX : DIRECTION_BOTH;
	rule->value = FAULT_BIT(kind) & TIMING_FAULTS ? DEFAULT_HOLD : 0;
	return parse_kind_value(parser, value);
}

int fault_rule_parse_among(const struct host_list *hosts, const char *text, struct fault_rule *rule,
			   struct reason *reason)
{
	struct parser parser = { .typed = text, .hosts = hosts, .rule = rule, .reason = reason };
	char words[FAULT_TEXT_SIZE], *rest = words;
	int error;

	memset(rule, 0, sizeof(*rule));
	if (!text_fold_list(rule->text, sizeof(rule->text), text))
		return because(reason, EINVAL, "a fault rule has at most %d characters",
			       FAULT_TEXT_SIZE - 1);
	for (char *underscore; (underscore = strchr(rule->text, '_'));)
		*underscore = '-';
	memcpy(words, rule->text, sizeof(words));
	error = parse_kind(&parser, strsep(&rest, ","));
	while (!error && rest) {
		char *word = strsep(&rest, ",");

		if (*word)
			error = parse_key(&parser, word);
	}
	rule->immediate =
		FAULT_BIT(rule->kind) & FATAL_FAULTS && !(parser.keys_seen & TRAFFIC_KEYS);
	return error;
}

int fault_rule_parse(const char *text, struct fault_rule *rule, struct reason *reason)
{
	static const struct host_list no_hosts;

	return fault_rule_parse_among(&no_hosts, text, rule, reason);
}

int settings_add_fault(struct settings *settings, const char *text, struct reason *reason)
{
	int error;

	if (settings->fault_count == MAX_FAULT_RULES)
		return because(reason, EINVAL, "there can be at most %d fault rules",
			       MAX_FAULT_RULES);
	error = fault_rule_parse_among(&settings->hosts, text,
				       &settings->faults[settings->fault_count], reason);
	settings->fault_count += !error;
	return error;
}
