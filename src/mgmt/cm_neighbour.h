/* The last step of rdma_resolve_addr(), in which an adapter waits for the next hop to answer. */
#pragma once

#include "mgmt/cm.h"

/* For an identifier that has its device and its flow. Raises its event, now or later. */
void cm_find_neighbour(struct cm *cm, struct cm_id *id, uint32_t timeout_ms);
/* When its timer is due. */
void cm_check_neighbour(struct cm *cm, struct cm_id *id);
