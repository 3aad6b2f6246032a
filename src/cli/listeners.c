#include "cli/listeners.h"

#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/programs.h"

/* The kernel prints an address as 32-bit words in the processor's byte order. */
static union ibv_gid parse_address(const char *digits)
{
	union ip_address address = { .any.sa_family = strlen(digits) == 8 ? AF_INET : AF_INET6 };
	uint32_t *words = address.any.sa_family == AF_INET ? &address.v4.sin_addr.s_addr
							   : address.v6.sin6_addr.s6_addr32;

	for (size_t i = 0; i < strlen(digits) / 8; i++) {
		char word[9];

		copy_string(word, sizeof(word), digits + 8 * i);
		words[i] = strtoul(word, NULL, 16);
	}
	return gid_from_sockaddr(&address);
}

/* Hosts share their TCP ports, so a listener's address tells whose it is, or else who holds it. */
static bool belongs_to_another_host(const struct session *session, const union ibv_gid *address,
				    uint64_t inode)
{
	if (session->host == NO_HOST || !state_is_cluster(session->state))
		return false;
	for_each_device(device, session->state)
		if (device_find_gid(device, address) >= 0)
			return device->host != session->host;
	return programs_socket_is_foreign(
		load_acquire(&session->state->hosts[session->host].boot_id), inode);
}

static bool table_has_listener(const struct session *session, const char *path, uint16_t wanted)
{
	char line[256], digits[33], port[5], state[3], inode[21];
	FILE *table = fopen(path, "re");
	bool found = false;

	if (!table)
		return false;
	while (!found && fgets(line, sizeof(line), table)) {
		union ibv_gid address;

		if (sscanf(line, "%*s %32[0-9A-F]:%4s %*s %2s %*s %*s %*s %*s %*s %20s", digits,
			   port, state, inode) != 4 ||
		    strtoul(port, NULL, 16) != wanted || strtoul(state, NULL, 16) != TCP_LISTEN)
			continue;
		address = parse_address(digits);
		found = !belongs_to_another_host(session, &address, strtoull(inode, NULL, 10));
	}
	fclose(table);
	return found;
}

int listeners_find(struct session *session, const struct condition *condition,
		   struct reason *reason)
{
	struct control_request request = { .op = CONTROL_FIND_LISTENER, .number = condition->port };
	struct control_reply reply;
	int error = session_call(session, &request, &reply);

	if (error) {
		*reason = reply.reason;
		return error;
	}
	if (session->host != NO_HOST && load_acquire(&session->state->hosts[session->host].off))
		return 0;
	if (condition->listeners & LISTENER_CM && reply.number)
		return 1;
	return condition->listeners & LISTENER_TCP &&
	       (table_has_listener(session, "/proc/net/tcp", condition->port) ||
		table_has_listener(session, "/proc/net/tcp6", condition->port));
}
