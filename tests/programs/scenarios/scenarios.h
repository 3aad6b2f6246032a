/*
 * A scenario plays out between several processes. It starts its peers, each in a role, and talks to
 * them over sockets. All of them see the settings of the command line.
 */
#ifndef SCENARIOS_SCENARIOS_H
#define SCENARIOS_SCENARIOS_H

#include <sys/types.h>

#include "common/check.h"
#include "common/pattern.h"
#include "common/rendezvous.h"
#include "common/work.h"

struct part {
	const char *name;
	void (*scenario)(void);
	void (*role)(int fd);
	struct part *next;
};

#define PART(title, kind, parameters)                                         \
	static void title(parameters);                                        \
	__attribute__((constructor)) static void register_##title(void)       \
	{                                                                     \
		static struct part entry = { .name = #title, .kind = title }; \
		part_register(&entry);                                        \
	}                                                                     \
	static void title(parameters)
#define SCENARIO(title) PART(title, scenario, void)
/* A role's fd leads to the scenario. */
#define ROLE(title) PART(title, role, int fd)

struct peer {
	int fd;
	pid_t pid;
};

void part_register(struct part *entry);
struct peer peer_start(const char *role);

bool setting_is(const char *name, const char *value);
long setting(const char *name);

/* Opened at the first call. */
struct adapter *the_adapter(void);

#endif
