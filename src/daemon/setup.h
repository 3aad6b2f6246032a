/* Turns the device options into devices, or says why it cannot. */
#pragma once

#include "daemon/netif.h"
#include "device/state.h"

int setup_devices(struct state *state, const struct netifs *netifs, struct reason *reason);
