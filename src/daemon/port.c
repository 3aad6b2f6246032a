#include "daemon/port.h"

#include <linux/filter.h>
#include <sys/epoll.h>
#include <sys/un.h>

#include "base/fd.h"
#include "daemon/descriptors.h"
#include "link/sockets.h"

#define KEEPER_NAME "\0uroce-port-4791"
#define DEST_QP_OFFSET 4 /* in the BTH, with the byte before it */
/* Devices whose last program has just ended need a moment to go. */
#define TAKEOVER_TIME (600 * MILLISECOND)

void port_init(struct port *port, struct loop *loop, struct state *state, struct qp1_link *link)
{
	*port = (struct port){ .loop = loop, .state = state, .link = link, .keeper = -1 };
}

/* A socket that does not share the port finds out whether anyone else has it. */
static int open_socket(bool shared)
{
	int family = AF_INET6, fd = socket_for_receiving(family), error;

	if (fd == -EAFNOSUPPORT)
		fd = socket_for_receiving(family = AF_INET);
	if (fd < 0)
		return fd;
	socket_set(fd, SOL_SOCKET, SO_REUSEPORT, shared);
	error = socket_bind_port(fd, family == AF_INET, ROCE_UDP_PORT);
	if (error)
		fd_release(&fd);
	return error ? error : fd;
}

static int steer(int fd)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, DEST_QP_OFFSET),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, QPN_MASK),
		BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, QPN_INDEX_BITS),
		BPF_STMT(BPF_RET | BPF_A, 0),
	};
	struct sock_fprog program = { ARRAY_SIZE(code), code };

	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof(program))
		       ? -errno
		       : 0;
}

/* Serves QP1, and counts what arrives for lanes that have no owner. */
static void on_packets(struct watch *watch, uint32_t events)
{
	struct port_socket *socket = container_of(watch, struct port_socket, watch);
	struct port *port = socket->port;
	uint32_t lane = socket - port->sockets;
	uint32_t *drops =
		lane < port->state->lanes_used ? &port->state->records[lane].socket_drops : NULL;

	qp1_link_read_socket(port->link, watch->fd, drops);
}

static void keep_sockets(struct port *port, const struct control_fds *batch)
{
	for (unsigned int i = 0; i < batch->count && port->count < ARRAY_SIZE(port->sockets); i++) {
		uint32_t lane = port->count++;

		port->sockets[lane] = (struct port_socket){ { batch->fds[i], on_packets }, port };
		if (lane == DAEMON_LANE || lane >= MAX_LANES ||
		    !port->state->lanes[lane].generation)
			loop_add(port->loop, &port->sockets[lane].watch, EPOLLIN);
	}
}

static int add_sockets(struct port *port)
{
	struct control_fds batch = { 0 };
	int error = 0;

	while (!error && batch.count < CONTROL_MAX_FDS) {
		int fd = open_socket(true);

		if (fd < 0)
			error = fd;
		else
			batch.fds[batch.count++] = fd;
	}
	if (error || (error = steer(batch.fds[0])) ||
	    (error = control_send(port->keeper, "", 1, &batch))) {
		control_fds_release(&batch);
		return error;
	}
	keep_sockets(port, &batch);
	return 0;
}

/* It is connected to itself, so nobody else can write to it. */
static int open_keeper(void)
{
	struct sockaddr_un name = { AF_UNIX, KEEPER_NAME };
	socklen_t length = offsetof(struct sockaddr_un, sun_path) + sizeof(KEEPER_NAME) - 1;
	int fd = fd_own(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
	int error = fd < 0 ? fd : (int)raw_syscall(SYS_bind, fd, &name, length);
	char stray;

	if (error || (error = (int)raw_syscall(SYS_connect, fd, &name, length))) {
		fd_release(&fd);
		return error;
	}
	while (recv(fd, &stray, 1, 0) >= 0)
		;
	socket_set(fd, SOL_SOCKET, SO_SNDBUF, MIB);
	return fd;
}

static int claim_port(struct port *port, struct reason *reason)
{
	int probe;

	if (port->keeper < 0)
		port->keeper = open_keeper();
	if (port->keeper == -EADDRINUSE)
		return because(
			reason, EADDRINUSE,
			"UDP port 4791 is taken by another uroce in this network namespace; use its UROCE_DIR, stop it with `uroce down`, or use another namespace");
	probe = port->keeper < 0 ? port->keeper : open_socket(false);
	if (probe == -EADDRINUSE)
		return because(
			reason, EADDRINUSE,
			"UDP port 4791 is taken, perhaps by the kernel's rxe; stop what `ss -ulpn 'sport = 4791'` shows, or use another network namespace");
	if (probe == -EMFILE)
		return descriptors_exhausted(reason);
	if (probe < 0)
		return because(reason, -probe,
			       "cannot open UDP port 4791: %s; check the sandbox's limits",
			       strerror(-probe));
	fd_release(&probe);
	return 0;
}

static int cannot_add_sockets(int error, struct reason *reason)
{
	if (error == -EMFILE || error == -ETOOMANYREFS)
		return descriptors_exhausted(reason);
	return because(reason, -error,
		       "cannot open UDP port 4791: %s; uroce needs Linux 5.0 or later",
		       strerror(-error));
}

int port_open(struct port *port, struct reason *reason)
{
	int error;

	if (!port_is_needed(port) || port->keeper >= 0)
		return 0;
	error = claim_port(port, reason);
	if (!error && (error = add_sockets(port)))
		cannot_add_sockets(error, reason);
	if (error) {
		fd_release(&port->keeper);
		return error;
	}
	reason->text[0] = '\0';
	for (uint32_t lane = 0; lane < port->state->lanes_used; lane++)
		port->state->records[lane].socket_drops = 0;
	return 0;
}

int port_open_when_free(struct port *port, struct reason *reason)
{
	uint64_t give_up = clock_now() + TAKEOVER_TIME;
	int error;

	while ((error = port_open(port, reason)) == -EADDRINUSE && clock_now() < give_up)
		clock_sleep(10 * MILLISECOND);
	return error;
}

int port_recover(struct port *port, int *keeper, struct reason *reason)
{
	struct control_fds batch;
	char byte;
	int error;

	if (*keeper < 0 || port->keeper >= 0)
		return 0;
	port->keeper = *keeper;
	*keeper = -1;
	socket_set(port->keeper, SOL_SOCKET, SO_PEEK_OFF, 0);
	while (!(error = control_receive(port->keeper, &byte, 1, &batch, MSG_PEEK | MSG_DONTWAIT)))
		keep_sockets(port, &batch);
	if (error != -EMFILE)
		return 0;
	/* With only some of the sockets, we would give later ones the wrong lanes. */
	port_close(port);
	return descriptors_exhausted(reason);
}

int port_lend(struct port *port, uint32_t lane, struct reason *reason)
{
	int error = port_open(port, reason);

	if (error)
		return error;
	while (!error && port->count <= lane)
		error = add_sockets(port);
	if (error)
		return cannot_add_sockets(error, reason);
	loop_remove(port->loop, &port->sockets[lane].watch);
	return port->sockets[lane].watch.fd;
}

void port_take_back(struct port *port, uint32_t lane)
{
	if (lane < port->count)
		loop_add(port->loop, &port->sockets[lane].watch, EPOLLIN);
}

void port_close(struct port *port)
{
	while (port->count) {
		struct watch *watch = &port->sockets[--port->count].watch;

		loop_remove(port->loop, watch);
		fd_release(&watch->fd);
	}
	fd_release(&port->keeper);
}
