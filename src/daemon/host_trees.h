/* A sysfs tree for each host. A cluster's are made on first use: each is hundreds of files. */
#pragma once

#include "daemon/state_file.h"
#include "sysfs/tree.h"

struct host_trees {
	const struct state_file *file;
	struct sysfs trees[MAX_HOSTS]; /* its `state` is NULL until a tree is made */
};

/* `all` must be zeroed. Makes the one tree of plain devices, or takes over an earlier daemon's. */
int host_trees_open(struct host_trees *all, const struct state_file *file);
int host_trees_create(struct host_trees *all, unsigned int host);
/* Returns NULL while the host has none. */
struct sysfs *host_trees_find(struct host_trees *all, unsigned int host);
void host_trees_remove(const struct directory *directory);
