/* RoCEv2 in from the lane's socket on port 4791, and from its multicast groups'. */
#pragma once

#include "link/link.h"

/* These read one batch, and return false if none waits. Take all its packets before the next. */
bool udp_read(struct link *link);
/* For a socket that is not the lane's own. `drops_counted` tracks its overflows, or is NULL. */
bool udp_read_socket(struct link *link, int socket, uint32_t *drops_counted);
/* The batch's next sound packet, for link_admit(). */
bool udp_next(struct link *link, struct transit *transit);
