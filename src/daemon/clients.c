#include "daemon/clients.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "base/fd.h"

static void close_client(struct client *client, bool ended)
{
	channels_close_all(&client->channels);
	if (client->process != NO_PROCESS)
		detach_process(client->clients->attachments, client->process, ended);
	job_watch_end(&client->job);
	loop_remove(client->clients->loop, &client->watch);
	fd_release(&client->watch.fd);
	list_remove(&client->node);
	free(client);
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

void clients_close_all(struct clients *clients)
{
	list_for_each(client, &clients->connected, struct client, node)
		close_client(client, false);
}

static void on_request(struct watch *watch, uint32_t events)
{
	struct client *client = container_of(watch, struct client, watch);
	struct control_reply reply = { .version = STATE_VERSION };
	struct control_request request;
	struct control_fds received;
	struct call call = { client->process, &request, &received, &reply, { 0 } };
	int error = control_receive(watch->fd, &request, sizeof(request), &received, 0);

	if (error == -EAGAIN)
		return;
	request.data[sizeof(request.data) - 1] = '\0';
	if (error == -EMFILE)
		reply.error = because(&reply.reason, EMFILE,
				      "the daemon is out of file descriptors; raise `ulimit -Hn`");
	else if (!error)
		reply.error = client->clients->serve(client->clients->context, client, &call);
	client->process = call.process;
	control_fds_release(&received);
	if ((error && error != -EMFILE) ||
	    control_send(watch->fd, &reply, offsetof(struct control_reply, data) + reply.length,
			 &call.sent))
		close_client(client, true);
}

/* With no descriptor left, a caller would wait for ever, and we would spin. */
static void turn_away_one(struct clients *clients)
{
	fd_release(&clients->spare_fd);
	raw_close(accept4(clients->listener.fd, NULL, NULL, SOCK_CLOEXEC));
	clients->spare_fd = fd_own_duplicate(clients->listener.fd);
	log_warn("the daemon is out of file descriptors; raise `ulimit -Hn`");
}

static void on_connection(struct watch *watch, uint32_t events)
{
	struct clients *clients = container_of(watch, struct clients, listener);
	int fd = fd_own(accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));
	socklen_t length = sizeof(struct ucred);
	struct client *client = NULL;
	struct ucred peer;

	if (fd == -EMFILE)
		turn_away_one(clients);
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
	if (loop_add(clients->loop, &client->watch, EPOLLIN))
		close_client(client, true);
}

void clients_init(struct clients *clients, struct loop *loop, struct state *state,
		  const struct attachments *attachments, struct cm *cm)
{
	*clients = (struct clients){
		.loop = loop, .state = state, .attachments = attachments, .cm = cm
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
	clients->spare_fd = fd_own_duplicate(clients->listener.fd);
	return loop_add(clients->loop, &clients->listener, EPOLLIN);
}
