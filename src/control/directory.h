/* The state directory, through which everything finds the daemon. */
#pragma once

#include <limits.h>

#include "control/protocol.h"

#define STATE_FILE "state"
#define SOCKET_FILE "control"
#define LOG_FILE "daemon.log"
/* Holds a folder for each host of a cluster, in which its sys/ and dev/ lie. */
#define HOST_TREES "host-trees"
#define LIBRARY_LINK "preload.so"
/* Held while a daemon starts or stops, and while someone joins it. */
#define START_LOCK_FILE "start.lock"
/* The daemon holds this for as long as it lives. */
#define DAEMON_LOCK_FILE "daemon.lock"
/* Whoever needs the devices holds a shared lock on this; an attached process also locks a byte. */
#define LEASE_FILE "lease"

struct directory {
	char path[PATH_MAX - 256]; /* leaves room for the longest name below it */
	int fd;
};

/* Overrides $UROCE_DIR from now on. The string must stay. */
void directory_set_default(const char *path);
/* Opens $UROCE_DIR or the default, and checks that it is this user's alone. */
int directory_open(struct directory *directory, bool create, struct reason *reason);
void directory_close(struct directory *directory);

int directory_open_file(const struct directory *directory, const char *name, int flags);
/* Returns a descriptor that holds the flock(), or -EWOULDBLOCK. */
int directory_lock(const struct directory *directory, const char *name, int operation);
int directory_map_state(const struct directory *directory, struct state **state,
			struct reason *reason);

int directory_listen(const struct directory *directory);
/* Returns -ENOENT or -ECONNREFUSED if no daemon listens. */
int directory_connect(const struct directory *directory);
/* Sends the daemon a request without waiting for anything. Returns the socket for its reply. */
int directory_post(const struct directory *directory, enum control_op op, uint32_t number);

/* A process slot's byte of the lease shows that its process lives, even to a new daemon. */
int lease_mark_process(int lease, uint32_t slot);
bool lease_has_process(int lease, uint32_t slot);
/* Bytes far beyond those show which XRC domains a process has open. */
void lease_set_mark(int lease, uint64_t mark, bool set);
bool lease_others_have_mark(int lease, uint64_t mark);
/*
 * The lease's contents tell a new daemon which process has a slot, by the inode of its process
 * file. A pid cannot: the daemon may be in another PID namespace than the last.
 */
int lease_set_owner(int lease, uint32_t slot, int process_file);
bool lease_is_owner(int lease, uint32_t slot, int process_file);
