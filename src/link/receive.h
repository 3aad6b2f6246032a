/*
 * Receiving over a link. The caller pulls frames from inbox.h and udp_receive.h, and shows each to
 * link_admit(). If that keeps it, link_next_staged() gives whatever the fault rules let through.
 */
#pragma once

#include "link/link.h"

/* Returns true, having counted the frame, if it goes to its QP as it is. */
bool link_admit(struct link *link, struct transit *transit);
/* Gives counted packets. Call until it returns false, and also after stage_expire(). */
bool link_next_staged(struct link *link, struct transit *transit);
