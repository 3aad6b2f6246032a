/* Counts what passes a link, in either direction. */
#pragma once

#include "link/route.h"

/* In the table of counters, each count of bytes follows its count of packets. */
static inline void count_pair(uint64_t *cells, enum counter packets_cell, uint64_t packets,
			      uint64_t bytes)
{
	cell_add(&cells[packets_cell], packets);
	cell_add(&cells[packets_cell + 1], bytes);
}

static inline void count_sent(struct counters *counters, uint64_t *qp_counters, unsigned int member,
			      uint32_t packets, uint32_t bytes)
{
	count_pair(counters->cells, COUNTER_TX_PKTS, packets, bytes);
	count_pair(counters->cells, member_counter(member, MEMBER_TX_PKTS), packets, bytes);
	if (qp_counters)
		count_pair(qp_counters, COUNTER_TX_PKTS, packets, bytes);
}

static inline void count_frame_sent(const struct route *route, const struct packet *frame)
{
	if (likely(route->counters))
		count_sent(route->counters, route->qp_counters, route->member, frame->span,
			   packet_size(frame) + frame->span * route->ip_overhead);
}

static inline void count_received(struct counters *counters, unsigned int member, uint32_t packets,
				  uint32_t bytes)
{
	count_pair(counters->cells, COUNTER_RX_PKTS, packets, bytes);
	count_pair(counters->cells, member_counter(member, MEMBER_RX_PKTS), packets, bytes);
	count_pair(counters->cells, COUNTER_RX_ROCE_ONLY_PKTS, packets, bytes);
}

static inline void count_loss(struct link *link, unsigned int device, uint64_t *qp_counters,
			      enum counter counter, uint32_t packets)
{
	count(link_counters(link, device), counter, packets);
	if (qp_counters)
		cell_add(&qp_counters[counter], packets);
}
