#include "preload/cluster.h"

#include <pthread.h>
#include <stdlib.h>

#include "control/protocol.h"

static struct cluster_view view;

static void read_environment(void)
{
	const char *hosts = getenv(HOSTS_VARIABLE);
	struct reason ignored;

	if (hosts && host_list_parse(&view.hosts, hosts, &ignored))
		view.hosts.count = 0;
	view.own = host_list_find(&view.hosts, control_host());
	control_set_host(view.own < 0 ? "" : view.hosts.entries[view.own].name);
}

const struct cluster_view *cluster_view(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_environment);
	return &view;
}

/* A program may clear its environment later. */
__attribute__((constructor)) static void remember_cluster(void)
{
	cluster_view();
}
