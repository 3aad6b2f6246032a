/*
 * Thread domains and parent domains. A parent domain is a PD whose `object.pd` is the PD that
 * protects its objects.
 */
#pragma once

#include "objects/object.h"
#include "transport/ring.h"

struct lane;

/* Its QPs share a lane, unless their CQs have chosen one already. */
struct td_object {
	struct object object;
	struct lane *home;
};

/* The low half of the allocator's resource_type. */
enum queue_kind {
	QUEUE_OF_QP,
	QUEUE_OF_SRQ,
	QUEUE_OF_CQ,
	QUEUE_KINDS
};

struct parent_domain {
	struct object object;
	struct td_object *td; /* or NULL */
	struct ibv_pd *shell;
	struct ibv_parent_domain_init_attr attr; /* with NULL for what the program left out */
	struct parent_allocator {
		struct ring_allocator allocator;
		struct parent_domain *domain;
	} allocators[QUEUE_KINDS];
};

int td_create(struct context *context, struct td_object **td);
int parent_domain_create(struct object *pd, struct td_object *td, struct ibv_pd *shell,
			 const struct ibv_parent_domain_init_attr *attr,
			 struct parent_domain **domain);

/* These take any PD, or NULL, and return NULL if it has no such thing. */
struct td_object *pd_thread_domain(const struct object *pd);
const struct ring_allocator *pd_allocator(const struct object *pd, enum queue_kind kind);

/* What keys, queues and address handles must agree on. */
static inline uint32_t pd_number(const struct object *pd)
{
	return pd->pd ? pd->pd->handle : pd->handle;
}
