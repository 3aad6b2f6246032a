/* The cluster that `uroce run` started this program in, as its environment first described it. */
#pragma once

#include "device/host_list.h"

struct cluster_view {
	struct host_list hosts; /* empty outside a cluster */
	int own;		/* the program's host, or negative */
};

const struct cluster_view *cluster_view(void);

/* Returns NULL unless the program is on a host. */
static inline const struct host_entry *cluster_own_host(void)
{
	const struct cluster_view *view = cluster_view();

	return view->own < 0 ? NULL : &view->hosts.entries[view->own];
}
