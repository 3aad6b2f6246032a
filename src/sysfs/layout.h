/* Names in the sysfs tree, for those who read it. Paths are relative to the state directory. */
#pragma once

#include "device/state.h"

/* Holds "InfiniBand", for the one program that must not see "Ethernet". */
#define SYSFS_INFINIBAND_LINK_LAYER "sys/link_layer_for_perfquery"

/* Whether hw_counters/ or counters/ has a file of this name. */
bool sysfs_is_counter_name(const char *name);
/* Whether it is the name of a device's directory. */
bool sysfs_is_device_name(const char *name);
/* Whether any file or directory of the tree may have this name. */
bool sysfs_has_name(const char *name);
/* Reads what was written to `lifespan`, in milliseconds. Warns if the kernel would refuse it. */
int sysfs_parse_lifespan(const char *text, size_t length, uint64_t *lifespan);
