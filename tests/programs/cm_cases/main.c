/* rdma_cm's behaviour, down to the events, statuses and errnos that Linux gives. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cases.h"
#include "common/check.h"

static const struct cm_case *const topics[] = { bind_cases, connect_cases, parameter_cases,
						event_cases, datagram_cases };

static const struct {
	const char *name;
	void (*run)(const char *address, int count);
	const char *help;
} roles[] = {
	{ "serve", role_serve, "accept COUNT connections, echo on each, await their end" },
	{ "connect", role_connect, "open COUNT connections, send on each, disconnect" },
	{ "linger", role_linger, "the same, but wait for the server to end them" },
	{ "hold", role_hold, "keep one of every resource until killed" },
	{ "rejected", role_rejected, "connect to a device on which nobody listens" },
	{ "unreachable", role_unreachable, "connect to a silent host" },
	{ "unresolved", role_unresolved, "resolve an address that no device reaches" },
	{ "unroutable", role_unroutable, "resolve an address; the call fails with errno COUNT" },
	{ "hop-limit", role_hop_limit, "resolve an address whose route has hop limit COUNT" },
	{ "removal-polled", role_removal_polled, "await the device's removal without blocking" },
	{ "removal-after-crash", role_removal_after_crash,
	  "the same, with a daemon that is killed" },
	{ "removal-blocked", role_removal_blocked, "await it in rdma_get_cm_event" },
	{ "removal-unread", role_removal_unread, "await it with COUNT events unread" },
	{ "replug", role_replug, "await the removal, then a line, then use the new device" },
	{ "narrate-server", role_narrate_server, "accept, and print events; a line disconnects" },
	{ "narrate-client", role_narrate_client, "the same for one connection to the address" },
	{ "watch", role_watch, "print the asynchronous events of the address's device" },
};

static int usage(void)
{
	fputs("usage: cm_cases --list | CASE ADDRESS | ROLE ADDRESS [COUNT]\n", stderr);
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		fprintf(stderr, "  %-20s %s\n", roles[i].name, roles[i].help);
	return 2;
}

static int list_cases(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(topics); i++)
		for (const struct cm_case *entry = topics[i]; entry->name; entry++)
			puts(entry->name);
	return 0;
}

static bool run_case(const char *name, const char *address)
{
	for (size_t i = 0; i < ARRAY_SIZE(topics); i++) {
		for (const struct cm_case *entry = topics[i]; entry->name; entry++) {
			if (strcmp(entry->name, name))
				continue;
			entry->run(address);
			return true;
		}
	}
	return false;
}

static bool run_role(const char *name, const char *address, int count)
{
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++) {
		if (strcmp(roles[i].name, name))
			continue;
		roles[i].run(address, count);
		return true;
	}
	return false;
}

int main(int argc, char **argv)
{
	int count = argc == 4 ? atoi(argv[3]) : 1;

	setlinebuf(stdout);
	if (argc == 2 && !strcmp(argv[1], "--list"))
		return list_cases();
	if (argc < 3 || argc > 4 || count < 1)
		return usage();
	if (!run_case(argv[1], argv[2]) && !run_role(argv[1], argv[2], count))
		return usage();
	puts("passed");
	return 0;
}
