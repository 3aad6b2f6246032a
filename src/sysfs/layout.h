/* Names in the sysfs tree, for those who read it. Paths are relative to the state directory. */
#pragma once

#include "device/state.h"

/* Holds "InfiniBand", for the one program that must not see "Ethernet". */
#define SYSFS_INFINIBAND_LINK_LAYER "sys/link_layer_for_perfquery"
/* Stands for the kernel's file that tells UCX and NCCL whether a peer is on their machine. */
#define SYSFS_BOOT_ID "sys/boot_id"
#define KERNEL_BOOT_ID "/proc/sys/kernel/random/boot_id"

/* The devices' PCI domain is "ur" in ASCII. Each device has a bus to itself. */
#define SYSFS_PCI_DOMAIN "7572"
#define SYSFS_PCI_ROOT "pci" SYSFS_PCI_DOMAIN ":00"
#define SYSFS_PCI_BUS "/sys/bus/pci/devices"

#define TREES 14

/* A directory or link that we add to /sys or /dev. Trees with one parent follow each other. */
struct tree {
	const char *parent, *name;
	const char *path; /* as programs see it */
	bool is_link;
};

extern const struct tree trees[TREES];

/* Whether hw_counters/ or counters/ has a file of this name. */
bool sysfs_is_counter_name(const char *name);
/* Whether it is the name of a device's directory. */
bool sysfs_is_device_name(const char *name);
/* Whether any file or directory of the tree may have this name. */
bool sysfs_has_name(const char *name);
/* Whether a link to a directory may have this path, which is canonical and lies in a tree. */
bool sysfs_may_be_link(const char *path);
/* Reads what was written to `lifespan`, in milliseconds. Warns if the kernel would refuse it. */
int sysfs_parse_lifespan(const char *text, size_t length, uint64_t *lifespan);
