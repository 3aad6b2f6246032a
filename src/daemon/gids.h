/* A device's GID table. An address keeps its index for as long as it exists. */
#pragma once

#include "daemon/netif.h"
#include "device/device.h"

/* Returns whether the table changed. */
bool gids_update(struct device *device, const struct netifs *netifs,
		 const union ibv_gid *bond_address);
