/*
 * A verbs program that a test steers. It reads lines of the form `COMMAND name=number...` and
 * answers each with one line, `ok name=number...`. Objects are named by their addresses.
 */
#ifndef PUPPET_PUPPET_H
#define PUPPET_PUPPET_H

#include "common/check.h"
#include "common/work.h"

struct command {
	const char *name;
	void (*run)(void);
};

/* Each list ends with an empty entry. */
extern const struct command object_commands[], traffic_commands[], hoard_commands[];

extern struct adapter *adapter;

uint64_t argument(const char *name);
uint64_t argument_or(const char *name, uint64_t fallback);
void *pointer_argument(const char *name);

void answer(const char *name, uint64_t value);
void answer_pointer(const char *name, const void *pointer);

#endif
