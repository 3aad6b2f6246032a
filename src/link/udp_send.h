/* RoCEv2 out of ordinary UDP sockets, in batches that the kernel segments. */
#pragma once

#include "link/route.h"

/* Adds a frame to the batch. Returns -EFAULT if the payload cannot be read. */
int udp_send(struct link *link, const struct route *route, const struct packet *frame,
	     struct gather *payload, uint32_t corruption);
/* Needs a batch that is not empty. */
void udp_flush(struct link *link);
