/* The slow path in front of both links, where faults and the capture act on single packets. */
#pragma once

#include "link/route.h"

uint32_t stage_room(struct link *link, const struct route *route);
int stage_send(struct link *link, struct route *route, const struct packet *frame,
	       struct gather *payload);
/* Keeps the frame, which must stay as it is until stage_next() has returned false. */
void stage_receive(struct link *link, const struct transit *frame);
bool stage_next(struct link *link, struct transit *transit);
/* Lets go of the held packets that are due. Call at link_deadline(). */
void stage_expire(struct link *link);
/* Makes due the packets of rules that have ended. */
void stage_follow_ended_rules(struct link *link);
/* Sets up the cursor of a new QP, whose summary is there already. */
struct fault_cursor *stage_start_cursor(struct link *link, uint32_t qpn, uint32_t stream);
/* The fault cursor of one of this lane's QPs, of QP1 or of multicast; or NULL. */
struct fault_cursor *stage_cursor(struct link *link, uint32_t qpn);
