#include "control/peers.h"

#include <poll.h>

#include "base/clock.h"
#include "base/fd.h"
#include "control/protocol.h"

#define PATIENCE (10 * MILLISECOND)

/* A connection carries one question at a time, so that no other call can hold it up. */
static int post_question(struct peer_lookup *lookup, uint32_t lane)
{
	int fd = lookup->idle_fd;

	lookup->idle_fd = -1;
	if (fd >= 0 && !control_post(fd, CONTROL_OPEN_LANE, lane))
		return fd;
	fd_release(&fd);
	return directory_post(lookup->directory, CONTROL_OPEN_LANE, lane);
}

/* Peers tend to come many at once, and connecting costs as much as asking. */
static void keep_connection(struct peer_lookup *lookup, int *answered)
{
	peer_lookup_hang_up(lookup);
	lookup->idle_fd = *answered;
	*answered = -1;
}

static int ask(struct peer_lookup *lookup, uint32_t lane)
{
	struct timespec patience = timespec_from(PATIENCE);
	int fd = post_question(lookup, lane);

	if (fd >= 0 && !lookup->daemon_is_slow)
		raw_syscall(SYS_ppoll, &(struct pollfd){ fd, POLLIN, 0 }, 1, &patience, NULL, 0);
	return fd;
}

static int open_peer(struct peer_source *source, uint32_t lane, int *pending,
		     struct peer_files *files)
{
	struct peer_lookup *lookup = container_of(source, struct peer_lookup, source);
	struct control_reply reply;
	struct control_fds received;
	int error;

	if (*pending < 0)
		*pending = ask(lookup, lane);
	error = *pending < 0 ? *pending
			     : control_receive(*pending, &reply, sizeof(reply), &received, 0);
	lookup->daemon_is_slow = error == -EAGAIN;
	if (error == -EAGAIN)
		return error;
	if (!error && !reply.error)
		keep_connection(lookup, pending);
	fd_release(pending);
	if (error == -EMFILE)
		return refuse(EMFILE, "out of file descriptors; raise `ulimit -n`");
	if (error)
		return refuse(
			EIO,
			"the daemon is gone, so a new peer cannot be reached; any uroce command, such as `uroce status`, starts a new one");
	if (reply.error && reply.reason.text[0])
		log_warn("%.*s", (int)sizeof(reply.reason.text) - 1, reply.reason.text);
	*files = (struct peer_files){ received.fds[0], received.fds[1], received.fds[2],
				      reply.number };
	return reply.error;
}

void peer_lookup_init(struct peer_lookup *lookup, const struct directory *directory)
{
	*lookup = (struct peer_lookup){ { open_peer }, directory, -1, false };
}

void peer_lookup_hang_up(struct peer_lookup *lookup)
{
	fd_release(&lookup->idle_fd);
}
