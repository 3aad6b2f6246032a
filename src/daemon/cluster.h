/* The hosts of a cluster: whose a request is, partitions, and power. */
#pragma once

#include "daemon/clients.h"
#include "daemon/devices.h"
#include "daemon/port_stats.h"

struct cluster {
	struct state *state;
	const struct loop *loop;
	struct clients *clients;
	struct devices *devices;
	struct host_trees *trees;
	struct port_stats *stats;
	struct cm *cm;
};

/* Sets the call's host, and makes that host's tree if it has none yet. */
int cluster_admit_call(const struct cluster *cluster, struct call *call);
int cluster_serve_partition(const struct cluster *cluster, struct call *call);
int cluster_serve_power(const struct cluster *cluster, const struct client *caller,
			struct call *call);
