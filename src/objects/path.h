/* Address vectors: of address handles, and of connected QPs. */
#pragma once

#include "objects/object.h"

/* `qpn_label` stands in for a flow label of zero. */
int path_open(struct context *context, const struct ibv_ah_attr *attr, uint32_t qpn_label,
	      struct path *path);
void path_close(struct path *path);
/* Checks the address, and gives its source GID. */
int path_find_source(const struct device *device, const struct ibv_ah_attr *attr,
		     union ibv_gid *sgid);
