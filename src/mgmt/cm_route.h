/* The way to a peer or to a multicast group. */
#pragma once

#include "mgmt/cm.h"

int cm_resolve_address(struct cm *cm, struct cm_id *id, const union ip_address *source,
		       const union ip_address *destination, uint32_t timeout_ms,
		       struct reason *reason);
int cm_resolve_route(struct cm *cm, struct cm_id *id);
/* For the passive side, whose flow comes from the request: takes the return route's hop limit. */
void cm_resolve_return_route(struct cm *cm, struct cm_id *id);
/* A label of 0 is made from the two ports. */
void cm_set_flow_label(struct cm_id *id, uint32_t label);
struct ib_uverbs_ah_attr cm_address_vector(const struct cm *cm, const struct cm_id *id,
					   const union ibv_gid *destination);
int cm_join(struct cm *cm, struct cm_id *id, const union ip_address *group, uint64_t uid,
	    uint32_t *handle, struct reason *reason);
