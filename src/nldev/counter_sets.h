/*
 * Per-QP counter sets. Every QP counts for itself all the time, so a set is a list of QPs and of
 * their values when they joined, and binding costs the data path nothing.
 */
#pragma once

#include <rdma/rdma_netlink.h>

#include "nldev/nldev.h"

struct set_member {
	struct list node;
	uint32_t qpn;
	uint64_t baseline[NAMED_COUNTERS]; /* the QP's counters when it joined */
};

struct counter_set {
	struct list node, members;
	uint32_t id, device;
	uint32_t mask; /* what an automatic set groups by; 0 for a manual one */
	uint8_t qp_type;
	int32_t pid;
	uint64_t former_members[NAMED_COUNTERS]; /* what QPs counted before they left */
};

struct counter_set *counter_set_find(struct nldev *nldev, unsigned int device, uint32_t id);
/* Binds by hand, to a new set if `*id` is 0. */
int counter_set_bind(struct nldev *nldev, unsigned int device, uint32_t qpn, uint32_t *id);
int counter_set_unbind(struct nldev *nldev, unsigned int device, uint32_t qpn, uint32_t id);
int counter_set_mode(struct nldev *nldev, unsigned int device, uint32_t mask);
enum rdma_nl_counter_mode counter_set_current_mode(struct nldev *nldev, unsigned int device);
void counter_set_read(struct nldev *nldev, const struct counter_set *set,
		      struct snapshot *snapshot);

/* A QP has entered INIT; in automatic mode it joins a counter set. */
void nldev_bind_automatically(struct nldev *nldev, uint32_t qpn);
/* A QP, or every QP of a lane, is about to be destroyed. Their sets keep what they counted. */
void nldev_forget_qp(struct nldev *nldev, uint32_t qpn);
void nldev_forget_lane(struct nldev *nldev, uint32_t lane);
