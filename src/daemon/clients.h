/* Connections to the control socket. */
#pragma once

#include "daemon/attach.h"
#include "daemon/channels.h"

struct client {
	struct clients *clients;
	struct watch watch;
	struct list node;
	pid_t pid;
	uint32_t process; /* its slot once attached, or NO_PROCESS */
	struct channels channels;
	struct job_watch job;
};

/* Returns the reply's error. */
typedef int request_server(void *context, struct client *client, struct call *call);

struct clients {
	struct loop *loop;
	struct state *state;
	const struct attachments *attachments;
	struct cm *cm;
	request_server *serve;
	void *context;
	struct watch listener;
	/* When no other descriptor is left, the newest connection borrows this one's place. */
	int spare_fd;
	struct client *borrower;
	struct list connected;
};

void clients_init(struct clients *clients, struct loop *loop, struct state *state,
		  const struct attachments *attachments, struct cm *cm);
int clients_listen(struct clients *clients, const struct directory *directory,
		   request_server *serve, void *context);
/* Removes the processes that have ended, ahead of the loop. `caller` stays, and may be NULL. */
void clients_reap(struct clients *clients, const struct client *caller);
/* Closes the rdma_cm channels of the host's processes. */
void clients_close_channels(struct clients *clients, unsigned int host);
void clients_close_all(struct clients *clients);
