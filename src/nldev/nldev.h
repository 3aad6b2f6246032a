/* RDMA netlink, as `rdma` and libibverbs use it. */
#pragma once

#include "base/list.h"
#include "device/summary.h"
#include "mgmt/cm.h"

/* What the answers are made from. The caller keeps the mappings current; NULL is absent. */
struct nldev {
	struct state *state;
	const struct cm *cm;
	struct process_file *processes[MAX_PROCESSES];
	struct lane_header *lanes[MAX_LANES];
	struct list counter_sets;
	uint32_t last_counter_set;
};

/* Takes one datagram of the answer. */
typedef void nldev_sink(void *context, const void *datagram, size_t length);

void nldev_init(struct nldev *nldev, struct state *state, const struct cm *cm);
/* Answers each request in a datagram from that host, which must be aligned as a netlink header. */
void nldev_answer(struct nldev *nldev, unsigned int host, const void *datagram, size_t length,
		  nldev_sink *sink, void *context);
