/* Hands each request on the control socket to the part that serves it. */
#pragma once

#include "daemon/cluster.h"
#include "daemon/lifetime.h"
#include "daemon/relays.h"

struct requests {
	const struct loop *loop;
	const struct state_file *file;
	struct lifetime *lifetime;
	struct clients *clients;
	const struct attachments *attachments;
	const struct processes *processes;
	const struct lanes *lanes;
	struct jobs *jobs;
	struct devices *devices;
	struct port_stats *stats;
	struct nldev *nldev;
	const struct relays *relays;
	const struct cluster *cluster;
};

/* A request_server, whose context is a struct requests. */
int requests_serve(void *context, struct client *client, struct call *call);
