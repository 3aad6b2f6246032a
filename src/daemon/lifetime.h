/* When the daemon stops: when nobody holds the lease, on a signal, or on request. */
#pragma once

#include "daemon/loop.h"
#include "daemon/state_file.h"

struct lifetime {
	struct loop *loop;
	const struct state_file *file;
	int lease;
	int start_lock; /* held from the decision to stop until the exit */
	bool stopping;
	uint64_t next_check;
	struct watch lease_closed, signals;
};

void lifetime_init(struct lifetime *lifetime, struct loop *loop, const struct state_file *file,
		   int lease);
void lifetime_stop(struct lifetime *lifetime);
/* The caller's client holds the start lock. Returns whether the daemon stops. */
bool lifetime_stop_if_unused(struct lifetime *lifetime);
/* Stops if nobody needs the devices, or if their directory is gone. */
void lifetime_check(struct lifetime *lifetime);

static inline bool lifetime_is_over(const struct lifetime *lifetime)
{
	return lifetime->stopping;
}

/* When lifetime_check() is due. */
static inline uint64_t lifetime_deadline(const struct lifetime *lifetime)
{
	return lifetime->next_check;
}
