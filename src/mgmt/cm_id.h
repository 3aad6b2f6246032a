/* Identifiers, channels and their events. */
#pragma once

#include "mgmt/cm.h"

/* `cm` must be zeroed. */
void cm_init(struct cm *cm, const struct cm_ops *ops, const struct state *state, uint64_t seed);
uint64_t cm_random(struct cm *cm);

void cm_open_channel(struct cm_channel *channel, uint32_t number, uint32_t process);
/* Destroys its identifiers, which disconnects their peers. */
void cm_close_channel(struct cm *cm, struct cm_channel *channel);

int cm_id_create(struct cm *cm, struct cm_channel *channel, uint16_t port_space,
		 enum ibv_qp_type qp_type, struct cm_id **id);
struct cm_id *cm_id_find(const struct cm *cm, uint32_t handle);
/* A negative device leaves it with none. */
void cm_id_set_device(struct cm *cm, struct cm_id *id, int device);
void cm_id_destroy(struct cm *cm, struct cm_id *id);
/* Moves to CM_CLOSED, and frees an identifier that the program has destroyed. */
void cm_id_close(struct cm *cm, struct cm_id *id);
void cm_id_migrate(struct cm *cm, struct cm_id *id, struct cm_channel *channel);

/* Returns the queued event, or NULL if there is no memory for it or nobody to read it. */
struct rdma_ucm_event_resp *cm_try_raise(struct cm *cm, struct cm_id *id, enum cm_event_type type,
					 int status);
/* The same, but gives scratch space in place of NULL, so that callers can always add parameters. */
struct rdma_ucm_event_resp *cm_raise(struct cm *cm, struct cm_id *id, enum cm_event_type type,
				     int status);
/* Returns the identifier whose count of reported events has grown, or NULL if there is no event. */
struct cm_id *cm_take_event(struct cm *cm, struct cm_channel *channel,
			    struct rdma_ucm_event_resp *event);
