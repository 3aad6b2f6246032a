/* The daemon's part of /sys and /dev, as real files in the state directory. */
#pragma once

#include "device/port_counters.h"

#define MAX_COUNTER_FILES 160

struct sysfs_port {
	uint64_t hw_counters[MAX_COUNTER_FILES], counters[PORT_COUNTERS]; /* as last written */
	char netdev[IF_NAMESIZE];					  /* in device/net */
	uint64_t refreshed_at;
	uint64_t lifespan; /* milliseconds */
};

struct sysfs {
	int directory; /* the state directory, or in a cluster the host's folder there */
	const struct state *state;
	int error;				   /* the first that a write met */
	struct sysfs_port ports[MAX_HOST_DEVICES]; /* by number; the functions take indexes */
};

/* Creates a host's tree, or brings an earlier daemon's up to date. */
int sysfs_create(struct sysfs *sysfs, int directory, const struct state *state, unsigned int host);
/* For a host of a cluster, whenever it starts. */
void sysfs_put_boot_id(struct sysfs *sysfs, unsigned int host);
void sysfs_add_device(struct sysfs *sysfs, unsigned int device);
void sysfs_remove_device(struct sysfs *sysfs, unsigned int device);
/* Rewrites what can change about a port: its state, rate and GIDs. */
void sysfs_update_port(struct sysfs *sysfs, unsigned int device);
/* Rewrites the counter files that have changed. */
int sysfs_refresh_counters(struct sysfs *sysfs, unsigned int device,
			   const struct port_baseline *baseline, uint64_t now);
void sysfs_remove(const char *state_directory);
