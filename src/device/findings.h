/* What the checker has found, as processes share it. The newest MAX_FINDINGS are kept. */
#pragma once

#include "base/stack.h"
#include "device/checks.h"

#define MAX_FINDINGS 512
#define FINDING_CALLS 3

struct finding {
	uint64_t number; /* from 1; 0 while it is being written */
	uint64_t count;	 /* of times that it happened; any process adds */
	uint64_t site;	 /* a hash of the check, the run and the stacks */
	uint64_t run;	 /* which `uroce run --check` it belongs to */
	uint64_t job;	 /* as in the process's slot */
	uint64_t time;	 /* real time */
	uint32_t check, device;
	int32_t pid;
	char command[16];
	char text[400]; /* whole sentences, about the first time */
	/* The call that was found out comes first. One with an empty stack is unused. */
	struct finding_call {
		char what[32]; /* such as "posted", to go before "at" */
		char stack[STACK_TEXT_SIZE];
	} calls[FINDING_CALLS];
};

/* The file has no storage for it until the first finding, whose process sees to that. */
struct finding_table {
	struct finding entries[MAX_FINDINGS];
};

struct state;

/* The slot for the finding with this number. */
struct finding *finding_slot(struct state *state, uint64_t number);
/* Copies the first finding after `*number` that is whole, and moves that on. Start from 0. */
bool findings_next(const struct state *state, uint64_t *number, struct finding *copy);
/* Returns the number of the finding of this site, or 0. */
uint64_t findings_find_site(const struct state *state, uint64_t site);
/* Distinct sites, of one job or with 0 of all. */
uint64_t findings_count(const struct state *state, uint64_t job);
