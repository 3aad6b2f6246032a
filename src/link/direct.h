/*
 * The direct copy. A WRITE to a program that only watches its memory would have to wake that
 * program's thread, on a processor that the program is spinning on. Instead the sender makes the
 * responder's checks itself and copies the bytes across. A frame without payload follows, so that
 * the responder's sequence and counters advance as they would have, and both ends count the ACK.
 */
#pragma once

#include "link/route.h"

/* What a QP knows of its peer from its last direct copy. Starts zeroed. */
struct direct_memo {
	uint32_t epoch, next_psn;
};

/* Whether the route leads to a process that is busy but not polling, and that we may write to. */
bool direct_is_useful(struct link *link, const struct route *route);
/* Returns false if the frame, a WRITE of one packet from one buffer, must go the ordinary way. */
bool direct_write(struct link *link, const struct route *route, struct direct_memo *memo,
		  const struct packet *frame, const struct iovec *source);
/* Counts the ACK that a direct copy made unnecessary, and returns it as if it had arrived. */
void direct_receive_ack(struct link *link, const struct route *route, uint32_t psn,
			struct envelope *envelope, struct transit *ack);
/* The responder's side of the same. */
void direct_count_ack_sent(struct link *link, const struct transit *notice, uint64_t *qp_counters);

/*
 * Call after withdrawing a key or changing a QP, with 0 for the other. When it returns, no copy
 * that was checked before can land. It waits only for a sender that is running. Needs no
 * serialisation.
 */
void direct_revoke(const struct link *link, uint32_t rkey, uint32_t qpn);
