#ifndef CM_CASES_CASES_H
#define CM_CASES_CASES_H

#define SERVICE_PORT 7471 /* of the roles */

/* Each table ends with an empty row. */
struct cm_case {
	const char *name;
	void (*run)(const char *address); /* an address of this host, for both ends */
};

extern const struct cm_case bind_cases[], connect_cases[], parameter_cases[], event_cases[],
	datagram_cases[];

/* These need another process or a particular network, which the test sets up. */
void role_serve(const char *address, int count);
void role_connect(const char *address, int count);
void role_linger(const char *address, int count);
void role_hold(const char *address, int count);
void role_rejected(const char *address, int count);
void role_unreachable(const char *address, int count);
void role_unresolved(const char *address, int count);
void role_unroutable(const char *address, int count);
void role_hop_limit(const char *address, int count);
void role_removal_polled(const char *address, int count);
void role_removal_after_crash(const char *address, int count);
void role_removal_blocked(const char *address, int count);
void role_removal_unread(const char *address, int count);
void role_replug(const char *address, int count);
void role_narrate_server(const char *address, int count);
void role_narrate_client(const char *address, int count);
void role_watch(const char *address, int count);

/* Prints "ready". Returns a channel once all its identifiers are removed and destroyed. */
struct rdma_event_channel *remove_every_kind(const char *address);

#endif
