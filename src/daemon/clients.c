/* Connections to the control socket, and their requests. */
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "daemon/internal.h"

static void close_client(struct daemon *daemon, struct client *client)
{
	channels_close_all(daemon, client);
	if (client->process != NO_PROCESS)
		process_remove(daemon, client->process);
	watch_remove(daemon, &client->watch);
	fd_release(&client->watch.fd);
	list_remove(&client->node);
	free(client->job_totals);
	free(client);
}

static void reap_except(struct daemon *daemon, const struct client *caller)
{
	list_for_each(client, &daemon->clients, struct client, node) {
		struct pollfd hangup = { client->watch.fd, POLLRDHUP, 0 };

		if (client != caller && client->process != NO_PROCESS && poll(&hangup, 1, 0) > 0)
			close_client(daemon, client);
	}
	processes_check_orphans(daemon);
}

void clients_reap(struct daemon *daemon)
{
	reap_except(daemon, NULL);
}

void clients_close_all(struct daemon *daemon)
{
	list_for_each(client, &daemon->clients, struct client, node)
		close_client(daemon, client);
}

static int serve_sync(struct call *call)
{
	reap_except(call->daemon, call->client);
	return 0;
}

/* The caller holds the start lock, for both of these. */
static int serve_hello(struct call *call)
{
	serve_sync(call);
	call->daemon->stopping = daemon_is_unused(call->daemon);
	return call->daemon->stopping ? -ESHUTDOWN : 0;
}

static int serve_down(struct call *call)
{
	serve_sync(call);
	for (uint32_t slot = 0; slot < call->daemon->state->processes_used; slot++)
		call->reply->number += call->daemon->state->processes[slot].live;
	call->daemon->stopping = true;
	return 0;
}

static int serve_keep(struct call *call)
{
	call->daemon->state->persistent = true;
	return 0;
}

static int serve_refresh_counters(struct call *call)
{
	int error;

	serve_sync(call);
	error = daemon_refresh_counters(call->daemon);
	if (error)
		because(&call->reply->reason, -error,
			"cannot write the counter files: %s; free some space in the state directory",
			strerror(-error));
	return error;
}

static int serve_wake_all(struct call *call)
{
	daemon_wake_all(call->daemon);
	return 0;
}

static int serve_bind_counters(struct call *call)
{
	nldev_bind_automatically(&call->daemon->nldev, call->request->number);
	return 0;
}

static int serve_unbind_counters(struct call *call)
{
	nldev_forget_qp(&call->daemon->nldev, call->request->number);
	return 0;
}

static call_handler *const handlers[CONTROL_OPS] = {
	[CONTROL_HELLO] = serve_hello,
	[CONTROL_DOWN] = serve_down,
	[CONTROL_KEEP] = serve_keep,
	[CONTROL_SYNC] = serve_sync,
	[CONTROL_REFRESH_COUNTERS] = serve_refresh_counters,
	[CONTROL_ATTACH] = serve_attach,
	[CONTROL_ADD_LANE] = serve_add_lane,
	[CONTROL_OPEN_LANE] = serve_open_lane,
	[CONTROL_WAKE_ALL] = serve_wake_all,
	[CONTROL_JOIN_GROUP] = serve_join_group,
	[CONTROL_LEAVE_GROUP] = serve_leave_group,
	[CONTROL_BIND_COUNTERS] = serve_bind_counters,
	[CONTROL_UNBIND_COUNTERS] = serve_unbind_counters,
	[CONTROL_OPEN_NLDEV] = serve_open_nldev,
	[CONTROL_OPEN_UMAD] = serve_open_umad,
	[CONTROL_OPEN_CM] = serve_open_cm,
	[CONTROL_CLOSE_CM] = serve_close_cm,
	[CONTROL_CM_COMMAND] = serve_cm_command,
	[CONTROL_ADD_FAULT] = serve_add_fault,
	[CONTROL_CLEAR_FAULTS] = serve_clear_faults,
	[CONTROL_SET_LINK] = serve_set_link,
	[CONTROL_CAPTURE] = serve_capture,
	[CONTROL_WATCH_JOB] = serve_watch_job,
	[CONTROL_READ_JOB] = serve_read_job,
};

static int serve(struct call *call, struct control_request *request)
{
	if (request->version != STATE_VERSION && request->op > CONTROL_DOWN)
		return because(
			&call->reply->reason, EPROTO,
			"the daemon has state version %d, but this uroce has version %u; stop its programs and run `uroce down`, or set another UROCE_DIR",
			STATE_VERSION, request->version);
	if (request->op >= CONTROL_OPS || request->length > sizeof(request->data))
		return -EINVAL;
	request->data[sizeof(request->data) - 1] = '\0';
	return handlers[request->op](call);
}

static void on_request(struct daemon *daemon, struct watch *watch, uint32_t events)
{
	struct client *client = container_of(watch, struct client, watch);
	struct control_reply reply = { .version = STATE_VERSION };
	struct control_request request;
	struct control_fds received;
	struct call call = { daemon, client, &request, &received, &reply, { 0 } };
	int error = control_receive(watch->fd, &request, sizeof(request), &received, 0);

	if (error == -EAGAIN)
		return;
	if (error == -EMFILE)
		reply.error = because(&reply.reason, EMFILE,
				      "the daemon is out of file descriptors; raise `ulimit -Hn`");
	else if (!error)
		reply.error = serve(&call, &request);
	control_fds_release(&received);
	if ((error && error != -EMFILE) ||
	    control_send(watch->fd, &reply, offsetof(struct control_reply, data) + reply.length,
			 &call.sent))
		close_client(daemon, client);
}

/* With no descriptor left, a caller would wait for ever, and we would spin. */
static void turn_away_one(struct daemon *daemon)
{
	fd_release(&daemon->spare_fd);
	raw_close(accept4(daemon->listener.fd, NULL, NULL, SOCK_CLOEXEC));
	daemon->spare_fd = fd_own_duplicate(daemon->epoll_fd);
	log_warn("the daemon is out of file descriptors; raise `ulimit -Hn`");
}

static void on_connection(struct daemon *daemon, struct watch *watch, uint32_t events)
{
	int fd = fd_own(accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));
	socklen_t length = sizeof(struct ucred);
	struct client *client = NULL;
	struct ucred peer;

	if (fd == -EMFILE)
		turn_away_one(daemon);
	if (fd >= 0 && !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) &&
	    peer.uid == geteuid())
		client = calloc(1, sizeof(*client));
	if (!client) {
		fd_release(&fd);
		return;
	}
	*client = (struct client){ .watch = { fd, on_request },
				   .pid = peer.pid,
				   .process = NO_PROCESS };
	list_init(&client->channels);
	list_append(&daemon->clients, &client->node);
	if (watch_add(daemon, &client->watch, EPOLLIN))
		close_client(daemon, client);
}

int clients_listen(struct daemon *daemon)
{
	daemon->spare_fd = fd_own_duplicate(daemon->epoll_fd);
	daemon->listener = (struct watch){ directory_listen(&daemon->directory), on_connection };
	return daemon->listener.fd < 0 ? daemon->listener.fd
				       : watch_add(daemon, &daemon->listener, EPOLLIN);
}
