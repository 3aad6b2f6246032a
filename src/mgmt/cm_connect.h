/* The messages that the program's calls send, and their retransmission. */
#pragma once

#include "mgmt/cm.h"

int cm_connect(struct cm *cm, struct cm_id *id, const struct rdma_ucm_conn_param *parameters);
int cm_accept(struct cm *cm, struct cm_id *id, const struct rdma_ucm_conn_param *parameters);
int cm_reject(struct cm *cm, struct cm_id *id, enum reject_reason reason, const uint8_t *data,
	      unsigned int length);
int cm_disconnect(struct cm *cm, struct cm_id *id);
void cm_establish(struct cm *cm, struct cm_id *id);
/* Tells the peer of an identifier that is being destroyed. */
void cm_abandon(struct cm *cm, struct cm_id *id);

struct cm_message cm_message_for(const struct cm_id *id, enum cm_attribute attribute);
void cm_send(struct cm *cm, unsigned int device, const struct flow *flow,
	     const struct cm_message *message);
/* Sends a message that has only the two identifiers. */
void cm_send_bare(struct cm *cm, const struct cm_id *id, enum cm_attribute attribute);
void cm_enter_time_wait(struct cm *cm, struct cm_id *id);
/* Retransmits, or gives up, whatever is due at `cm->now`. */
void cm_expire(struct cm *cm);
