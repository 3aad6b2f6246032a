/* A device's GID table. An address keeps its index for as long as it exists. */
#pragma once

#include "daemon/netif.h"
#include "device/state.h"
#include "mgmt/cm.h"

/* Returns whether the table changed. */
bool gids_update(const struct state *state, struct device *device, const struct netifs *netifs);
/* Adds a loopback address that no interface lists. Returns false if the table is full. */
bool gids_adopt(struct device *device, const union ibv_gid *address);
/* If the table is full, takes out the adopted addresses that rdma_cm is done with, and says so. */
bool gids_make_room(struct device *device, struct cm *cm);
/* Moves the device's best address to the next free index. Returns false if it cannot. */
bool gids_move(struct device *device);
/* Empties the table, for gids_update() to fill as after a boot. */
void gids_forget(struct device *device);
