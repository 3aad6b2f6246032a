/* Puts a finding in the shared state, where `uroce run` and `uroce explain` read it. */
#pragma once

#include "check/checker.h"
#include "device/findings.h"

struct blamed_call {
	const char *what;
	const struct stack *stack; /* NULL leaves it out */
};

/* Up to FINDING_CALLS of { what, stack }. */
#define BLAME(...) ((const struct blamed_call[FINDING_CALLS]){ __VA_ARGS__ })

static inline bool check_is_on(enum check check)
{
	return load_relaxed(&checks_in_force) & CHECK_BIT(check);
}

void reports_init(uint64_t run);
/* Does nothing if the check is off, and only counts a repeat. `object` may be NULL. */
void check_report(enum check check, const struct object *object,
		  const struct blamed_call calls[FINDING_CALLS], const char *format, ...)
	PRINTF(4) COLD;
