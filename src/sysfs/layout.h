/* Names in the sysfs tree, for those who read it. Paths are relative to the state directory. */
#pragma once

#include "device/state.h"

/* Holds "InfiniBand", for the one program that must not see "Ethernet". */
#define SYSFS_INFINIBAND_LINK_LAYER "sys/link_layer_for_perfquery"

/* Whether hw_counters/ or counters/ has a file of this name. */
bool sysfs_is_counter_name(const char *name);
