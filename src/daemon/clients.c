#include "daemon/clients.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "base/fd.h"
#include "daemon/descriptors.h"

/* It takes the lowest number, so that it serves even if the limit is lowered later. */
static void restore_spare(struct clients *clients)
{
	if (clients->spare_fd < 0)
		clients->spare_fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	if (clients->spare_fd >= 0)
		clients->borrower = NULL;
}

static void close_client(struct client *client, bool ended)
{
	struct clients *clients = client->clients;

	channels_close_all(&client->channels);
	if (client->process != NO_PROCESS)
		detach_process(clients->attachments, client->process, ended);
	job_watch_end(&client->job);
	loop_remove(clients->loop, &client->watch);
	fd_release(&client->watch.fd);
	list_remove(&client->node);
	if (clients->borrower == client)
		clients->borrower = NULL;
	free(client);
	restore_spare(clients);
}

void clients_reap(struct clients *clients, const struct client *caller)
{
	list_for_each(client, &clients->connected, struct client, node) {
		struct pollfd hangup = { client->watch.fd, POLLRDHUP, 0 };

		if (client != caller && client->process != NO_PROCESS && poll(&hangup, 1, 0) > 0)
			close_client(client, true);
	}
	attach_check_orphans(clients->attachments);
}

void clients_close_channels(struct clients *clients, unsigned int host)
{
	list_for_each(client, &clients->connected, struct client, node)
		if (client->process != NO_PROCESS &&
		    clients->state->processes[client->process].host == host)
			channels_close_all(&client->channels);
}

void clients_close_all(struct clients *clients)
{
	list_for_each(client, &clients->connected, struct client, node)
		close_client(client, false);
}

static int send_reply(const struct client *client, const struct control_reply *reply,
		      const struct control_fds *fds)
{
	return control_send(client->watch.fd, reply,
			    offsetof(struct control_reply, data) + reply->length, fds);
}

static int send_exhausted(const struct client *client)
{
	struct control_reply reply = { .version = STATE_VERSION };

	reply.error = descriptors_exhausted(&reply.reason);
	log_warn("%s", reply.reason.text);
	return send_reply(client, &reply, NULL);
}

/* Never waits for the client. Returns an error if the connection is of no further use. */
static int serve_request(struct client *client)
{
	struct control_reply reply = { .version = STATE_VERSION };
	struct control_request request;
	struct control_fds received;
	struct call call = { client->process, &request, &received, &reply, { 0 }, NO_HOST };
	int error = control_receive(client->watch.fd, &request, sizeof(request), &received, 0);

	if (error == -EMFILE)
		return send_exhausted(client);
	if (error)
		return error == -EAGAIN ? 0 : error;
	request.data[sizeof(request.data) - 1] = request.host[sizeof(request.host) - 1] = '\0';
	reply.error = client->clients->serve(client->clients->context, client, &call);
	client->process = call.process;
	control_fds_release(&received);
	error = send_reply(client, &reply, &call.sent);
	/* The limit covers descriptors in transit too. That is no reason to drop a live process. */
	return error == -ETOOMANYREFS ? send_exhausted(client) : error;
}

static void on_request(struct watch *watch, uint32_t events)
{
	struct client *client = container_of(watch, struct client, watch);

	restore_spare(client->clients);
	if (serve_request(client))
		close_client(client, true);
}

/* It holds nothing, since it cannot attach while descriptors are short. */
static void dismiss_borrower(struct clients *clients)
{
	struct client *borrower = clients->borrower;

	if (!serve_request(borrower))
		send_exhausted(borrower);
	close_client(borrower, true);
}

/* Even with no descriptor left a caller gets an answer, and `uroce down` works. */
static int accept_connection(struct clients *clients)
{
	const int flags = SOCK_CLOEXEC | SOCK_NONBLOCK;
	int fd;

	restore_spare(clients);
	fd = fd_own(accept4(clients->listener.fd, NULL, NULL, flags));
	if (fd != -EMFILE && fd != -ENFILE)
		return fd;
	if (clients->borrower)
		dismiss_borrower(clients);
	raw_close(clients->spare_fd);
	clients->spare_fd = -1;
	return fd_own(accept4(clients->listener.fd, NULL, NULL, flags));
}

static void on_connection(struct watch *watch, uint32_t events)
{
	struct clients *clients = container_of(watch, struct clients, listener);
	int fd = accept_connection(clients);
	socklen_t length = sizeof(struct ucred);
	struct client *client = NULL;
	struct ucred peer;

	if (fd >= 0 && !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) &&
	    peer.uid == geteuid())
		client = calloc(1, sizeof(*client));
	if (!client) {
		fd_release(&fd);
		return;
	}
	*client = (struct client){ .clients = clients,
				   .watch = { fd, on_request },
				   .pid = peer.pid,
				   .process = NO_PROCESS };
	channels_init(&client->channels, clients->cm, clients->state);
	list_append(&clients->connected, &client->node);
	if (clients->spare_fd < 0)
		clients->borrower = client;
	if (loop_add(clients->loop, &client->watch, EPOLLIN))
		close_client(client, true);
}

void clients_init(struct clients *clients, struct loop *loop, struct state *state,
		  const struct attachments *attachments, struct cm *cm)
{
	*clients = (struct clients){
		.loop = loop, .state = state, .attachments = attachments, .cm = cm, .spare_fd = -1
	};
	list_init(&clients->connected);
}

int clients_listen(struct clients *clients, const struct directory *directory,
		   request_server *serve, void *context)
{
	clients->serve = serve;
	clients->context = context;
	clients->listener = (struct watch){ directory_listen(directory), on_connection };
	if (clients->listener.fd < 0)
		return clients->listener.fd;
	restore_spare(clients);
	return loop_add(clients->loop, &clients->listener, EPOLLIN);
}
