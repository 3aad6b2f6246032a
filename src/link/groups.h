/* The sockets by which a lane receives multicast groups from the wire. */
#pragma once

#include "link/link.h"

#define ALIASED_GROUP (1ULL << 32) /* beside the socket, in an epoll event's data */

/* Returns a socket that receives the group's packets for this lane. */
int link_join(struct link *link, unsigned int device, const union ibv_gid *group,
	      struct reason *reason);
void link_leave(struct link *link, int *socket);
