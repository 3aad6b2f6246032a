/* A process's attachment to the daemon, and to the memory that it shares. */
#pragma once

#include "control/directory.h"
#include "device/summary.h"

#define MAX_PROCESS_LANES 32
#define REMOVAL_ADVICE \
	"by `uroce down`, a signal to the daemon or the loss of the state directory; start the program again"

struct client {
	/* For anyone to read. */
	struct state *state;
	struct process_file *file;
	struct directory directory;
	uint32_t slot, host;
	uint64_t boot_id; /* of its host, when it attached */
	int wake_fd;	  /* peers and the daemon signal it */

	pthread_mutex_t control_lock;
	int control;	       /* negative while the daemon is gone */
	struct reason refusal; /* why a new daemon has turned us away, if it has */
	int lease, file_fd;
	int port_keeper; /* holds port 4791's sockets open, should the daemon die */
	uint32_t lane_count;
	struct {
		uint32_t number;
		int file_fd;
	} lanes[MAX_PROCESS_LANES]; /* to show to a new daemon */
};

/* `client` must be zeroed. Logs the cause of a failure, and then holds nothing. */
int client_attach(struct client *client);
void client_detach(struct client *client);
/* In a forked child: drops every descriptor and shared mapping of ours. */
void client_forget_in_child(bool was_attached);

/*
 * These wait for the daemon, so no caller may hold a lock that posting or polling takes. They log
 * the reason, if the daemon gives one. `sent` and `received` may be NULL.
 */
int client_call(struct client *client, struct control_request *request,
		const struct control_fds *sent, struct control_reply *reply,
		struct control_fds *received);
int client_tell(struct client *client, enum control_op op, uint32_t number, uint32_t device);
/* Takes the file if it succeeds. Returns the lane's number, and its socket or -1. */
int client_add_lane(struct client *client, int file_fd, int *socket);
/* For callers that need no attachment: one request on a connection of its own. */
int daemon_call_once(struct control_request *request, const struct control_fds *sent);

/* Has the daemon wake every process, without waiting for it. */
void client_wake_all(struct client *client);
/* Drops a dead daemon's socket and looks for a new one. Returns the socket, or -1. */
int client_check_daemon(struct client *client);
/* Ends the process if its host has lost power, in case the daemon could not see it to kill it. */
void client_check_power(const struct client *client);
/* After `uroce down`, port 4791 must be free for the next devices. */
void client_give_up_port(struct client *client);

static inline bool client_devices_are_gone(const struct client *client)
{
	return load_acquire(&client->state->removed);
}
