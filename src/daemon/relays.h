/* The programs' netlink and user-MAD descriptors, which are sockets to the daemon. */
#pragma once

#include "daemon/clients.h"
#include "daemon/port_stats.h"

/* What the answers are made from. */
struct relays {
	struct loop *loop;
	const struct state *state;
	struct clients *clients;
	struct nldev *nldev;
	struct port_stats *stats;
};

int relays_serve_open_nldev(const struct relays *relays, struct call *call);
int relays_serve_open_umad(const struct relays *relays, struct call *call);
