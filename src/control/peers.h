/* How a lane gets the descriptors that lead to another lane's inbox. */
#pragma once

#include "control/directory.h"

struct peer_files {
	int lane, wake, process;
	uint32_t generation;
};

struct peer_source {
	/*
	 * Returns -EAGAIN if the answer has not come yet. It then leaves a descriptor in
	 * `*pending`, which is otherwise negative, for the next call about that lane.
	 */
	int (*open)(struct peer_source *source, uint32_t lane, int *pending,
		    struct peer_files *files);
};

/* Asks the daemon, and waits only a moment for it: the caller is posting or polling. */
struct peer_lookup {
	struct peer_source source;
	const struct directory *directory;
	int idle_fd;	     /* a connection with no question on it, or negative */
	bool daemon_is_slow; /* it missed the last moment, so do not wait at all */
};

void peer_lookup_init(struct peer_lookup *lookup, const struct directory *directory);
/* Closes the connection that is kept for the next question. */
void peer_lookup_hang_up(struct peer_lookup *lookup);
