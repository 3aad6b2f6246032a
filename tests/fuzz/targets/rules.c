/* What people type: fault rules, the other device options and conditions, one to a line. */
#include <stdlib.h>

#include "device/settings.h"
#include "fault/match.h"
#include "fault/parse.h"
#include "fuzz.h"
#include "report/condition.h"

/* The text that messages and reports show must mean the same if it is typed in again. */
static int check_condition(struct settings *unused, const char *text, struct reason *reason)
{
	struct condition condition, again;
	int error = condition_parse(text, &condition, reason);

	if (error)
		return error;
	error = condition_parse(condition.text, &again, reason);
	assert(!error && again.name == condition.name && again.bound == condition.bound &&
	       again.orderings == condition.orderings && again.port == condition.port);
	return 0;
}

static int (*const setters[])(struct settings *, const char *, struct reason *) = {
	settings_add_fault,   settings_add_limit, settings_add_netdev, settings_set_bond,
	settings_set_address, settings_add_hosts, settings_set_seed,   check_condition,
};

/* A line's first character is the index of its option. */
void fuzz_start(void)
{
	static const char *const seeds[] = {
		"0drop=2%,seed=7,opcode=write+read-response,after=100,count=1",
		"0delay=1.5ms,jitter=200us,direction=both,peer=2001:db8::1",
		"0rate=100mbit,device=uroce1\n0nak=access,qp=0x4011\n0create=qp,probability=0.5",
		"0qp-fatal\n0cq_error=1%\n1memory=64M\n1qp=8\n34",
		"0rate = 1 Gb/s after=1k seed=7\n1mr=1k,qp=5 memory=2M",
		"5a,b:2,4\n0drop,host=a+host3,peer=b\n0gid-move,host=b",
		"0call=ibv_post_send,errno=EAGAIN,site=0123abcd\n0connection=silence,step=reply",
		"67\n0drop,duration=2min\n7tx_bytes >= 1.5M\n7listening=cm:7471",
		"2eth0\n3eth1, eth2\n4192.0.2.1",
	};

	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++) {
		seed_bytes(seeds[i], strlen(seeds[i]));
		seed_end();
	}
}

/* The text that `fault list` shows must mean the same if it is typed in again. */
static void check_rule(const struct host_list *hosts, const struct fault_rule *rule)
{
	struct fault_rule again;
	struct reason reason;
	int error = fault_rule_parse_among(hosts, rule->text, &again, &reason);

	assert(!error && !memcmp((const char *)rule, (const char *)&again, sizeof(again)));
	assert(rule->kind > FAULT_NONE && rule->kind < FAULT_KINDS);
	assert(rule->probability <= PROBABILITY_ONE && rule->count && rule->directions);
}

void fuzz_one(struct input *input)
{
	char *text = strndup((const char *)input->bytes, input->left), *rest = text;
	struct settings settings, defaults;
	struct reason reason = { "" };
	int error = 0;

	settings_init(&settings);
	settings_init(&defaults);
	for (char *line; !error && (line = strsep(&rest, "\n")) && *line;)
		error = setters[(uint8_t)(*line - '0') % ARRAY_SIZE(setters)](&settings, line + 1,
									      &reason);
	free(text);
	if (error || settings_check(&settings, &reason)) {
		assert(reason.text[0]);
		return;
	}
	for (uint32_t i = 0; i < settings.fault_count; i++)
		check_rule(&settings.hosts, &settings.faults[i]);
	assert(!settings_compare(&settings, &settings, &reason));
	assert(!settings_compare(&defaults, &settings, &reason) || reason.text[0]);
}
