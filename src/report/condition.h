/* The grammar of `uroce wait` and `uroce run --expect`: listening=PORT, or NAME OPERATOR NUMBER. */
#pragma once

#include "base/log.h"
#include "device/port_counters.h"
#include "report/format.h"

#define MAX_CONDITIONS 64

enum subject {
	SUBJECT_QP_FAILURES,
	SUBJECT_FINDINGS,
	SUBJECT_FAULTS_FIRED,
	SUBJECT_FAILOVERS,
	SUBJECT_LISTENING,
	SUBJECT_COUNTER,
	SUBJECT_PORT_COUNTER,
};

/* An operator is the set of these that it allows. */
enum ordering {
	IS_LESS = 1,
	IS_EQUAL = 2,
	IS_GREATER = 4,
};

enum listener_kind {
	LISTENER_CM = 1,
	LISTENER_TCP = 2,
};

struct condition {
	char text[96]; /* as typed, but printable and without spaces */
	const char *name;
	enum subject subject;
	const struct counter_info *counter;
	enum port_counter port_counter;
	unsigned int orderings;
	uint64_t bound;
	uint16_t port;
	unsigned int listeners; /* which kinds will do */
};

struct conditions {
	struct condition items[MAX_CONDITIONS];
	size_t count;
};

#define for_each_condition(condition, conditions)                     \
	for (const struct condition *condition = (conditions)->items; \
	     condition < (conditions)->items + (conditions)->count; condition++)

int condition_parse(const char *text, struct condition *condition, struct reason *reason);
int conditions_add(struct conditions *conditions, const char *text, struct reason *reason);
/* The value of `listening` is 1 or 0. */
bool condition_holds(const struct condition *condition, uint64_t value);
/* Writes a clause such as "tx_bytes is 1,536 (1.5 KiB)". */
const char *condition_describe(const struct condition *condition, uint64_t value, char *text,
			       size_t size);
