/*
 * Which of a reliable QP's packets are in turn, and so are offered to rules that have a
 * probability.
 *
 * After a loss, timing decides how many more packets leave before the sender goes back, and so how
 * often each is sent. But the receiver discards those anyway. A packet is in turn when all before
 * it have got through and it has not, so the packets in turn are the same sequence in every run:
 * each place once, and again for each time that it is lost. Of the ACKs, the first for each message
 * is.
 */
#pragma once

#include "wire/packet.h"

struct psn_stream {
	uint32_t next;
	bool started;
	bool stalled; /* the packet at `next` was lost */
};

/* Zeroed, it has seen nothing. The arrays are for outgoing packets, then incoming ones. */
struct packet_order {
	uint32_t epoch;
	struct psn_stream requests[2], responses[2];
	uint32_t acknowledged_msn[2];
	struct psn_stream messages; /* incoming requests, as the rules on messages see them */
};

bool psn_stream_in_turn(const struct psn_stream *stream, uint32_t psn, bool has_no_gaps);
/* Records a packet that was in turn, and that takes `psns` numbers. */
void psn_stream_record(struct psn_stream *stream, uint32_t psn, uint32_t psns, bool lost);

bool order_in_turn(const struct packet_order *order, bool incoming, const struct packet *packet);
/* Call for each packet, in turn or not, once its fate is known. `mtu` is the QP's. */
void order_record(struct packet_order *order, bool incoming, const struct packet *packet,
		  uint32_t mtu, bool lost);
