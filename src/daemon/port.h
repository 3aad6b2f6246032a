/*
 * UDP port 4791. Each lane has a socket of one reuseport group, and a filter steers a packet to the
 * socket whose index is its QP number's lane.
 *
 * Closing a socket would renumber the group. So every socket is also queued, as a passed
 * descriptor, on a Unix socket that nobody reads: the keeper, which every process holds.
 * The keeper's abstract name is the
 * lock that keeps a second instance in this network namespace from sharing the port.
 */
#pragma once

#include "daemon/qp1_link.h"

struct port_socket {
	struct watch watch;
	struct port *port;
};

struct port {
	struct loop *loop;
	struct state *state;
	struct qp1_link *link; /* reads the sockets that no process has */
	int keeper;	       /* negative while the port is closed */
	uint32_t count;
	struct port_socket sockets[MAX_LANES + 1]; /* by lane */
};

void port_init(struct port *port, struct loop *loop, struct state *state, struct qp1_link *link);
/* Does nothing if the port is open already, or not needed. */
int port_open(struct port *port, struct reason *reason);
/* For the start only: waits a moment for another daemon to let go of the port. */
int port_open_when_free(struct port *port, struct reason *reason);
/* Takes over the sockets that an earlier daemon left with its processes. */
int port_recover(struct port *port, int *keeper, struct reason *reason);
/* Returns the lane's socket, which the daemon stops reading. */
int port_lend(struct port *port, uint32_t lane, struct reason *reason);
void port_take_back(struct port *port, uint32_t lane);
void port_close(struct port *port);

static inline bool port_is_needed(const struct port *port)
{
	return device_on_wire(&port->state->devices[0]);
}

static inline int port_keeper(const struct port *port)
{
	return port->keeper;
}
