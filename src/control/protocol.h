/*
 * Messages between the daemon and a process or the command line: one request, then one reply, on a
 * sequenced-packet socket. Descriptors travel beside them, in the order given below.
 */
#pragma once

#include "device/state.h"

#define CONTROL_MAX_FDS 4
#define CONTROL_DATA_SIZE 1024
#define HOST_VARIABLE "UROCE_HOST"
#define HOSTS_VARIABLE "UROCE_HOSTS" /* as --hosts takes them */

enum control_op {
	/* The first two never change their numbers, so that any uroce can stop any other. */
	CONTROL_HELLO, /* a daemon that nobody uses answers -ESHUTDOWN, and exits */
	CONTROL_DOWN,
	CONTROL_KEEP,
	CONTROL_SYNC, /* reclaims what dead processes held, before it answers */
	CONTROL_REFRESH_COUNTERS,

	/*
	 * `number` is a slot to resume, or NEW_SLOT. Sends: process file, eventfd, keeper.
	 * control_call() puts the program's name in `data`.
	 */
	CONTROL_ATTACH,
	/* `number` is a lane to resume, or NEW_SLOT. Sends: lane file. Returns: socket, port
	 * keeper. */
	CONTROL_ADD_LANE,
	CONTROL_OPEN_LANE,  /* returns: lane file, eventfd, process file */
	CONTROL_WAKE_ALL,   /* after a change to the state that every process must see */
	CONTROL_JOIN_GROUP, /* `number` is the lane */
	CONTROL_LEAVE_GROUP,
	CONTROL_BIND_COUNTERS, /* `number` is a QP that has entered INIT */
	CONTROL_UNBIND_COUNTERS,
	CONTROL_FIND_NEIGHBOUR, /* on the way to `gid`; `number` is a GID index; see neighbours.h */

	CONTROL_OPEN_NLDEV, /* each of these three sends the daemon's end of a socket pair */
	CONTROL_OPEN_UMAD,
	CONTROL_OPEN_CM, /* and also the program's end */
	CONTROL_CLOSE_CM,
	CONTROL_CM_COMMAND, /* `number` is the channel; `data` is an rdma_cm command */

	CONTROL_ADD_FAULT,    /* `data` is its text; returns its id in `number` */
	CONTROL_REMOVE_FAULT, /* `number` is its id */
	CONTROL_CLEAR_FAULTS,
	CONTROL_SET_LINK,      /* `data` is a name; `number` is an enum link_action */
	CONTROL_PARTITION,     /* `data` is each host's `unreachable` */
	CONTROL_SET_POWER,     /* `device` is a host; `number` is 1 for on */
	CONTROL_CAPTURE,       /* `number` is the lane; `device` and `data` are its selection */
	CONTROL_WATCH_JOB,     /* `job` */
	CONTROL_READ_JOB,      /* returns a struct counters for `device` */
	CONTROL_FIND_LISTENER, /* `number` is an rdma_cm port, and then 1 if it has one */
	CONTROL_OPS,
};

enum link_action {
	LINK_DOWN,
	LINK_UP,
	LINK_REMOVE,
	LINK_ADD,
	LINK_ACTIONS
};

#define NEW_SLOT UINT32_MAX

struct control_request {
	uint32_t version;
	uint32_t op;
	uint32_t number, device;
	uint64_t job;
	union ibv_gid gid;
	char host[HOST_NAME_SIZE +
		  8]; /* by control_call(); a name that is cut short matches none */
	uint32_t length;
	uint8_t data[CONTROL_DATA_SIZE] __attribute__((aligned(8)));
};

struct control_reply {
	uint32_t version;
	int32_t error;
	struct reason reason; /* for the requester to log; may accompany success */
	uint32_t number;
	uint32_t length;
	uint8_t data[CONTROL_DATA_SIZE] __attribute__((aligned(8)));
};

struct control_fds {
	unsigned int count;
	int fds[CONTROL_MAX_FDS];
};

_Static_assert(sizeof(struct counters) <= CONTROL_DATA_SIZE, "a reply holds a set of counters");

/* Overrides $UROCE_HOST from now on. The string must stay. */
void control_set_host(const char *name);
/* The host for which this process calls the daemon; empty if it names none. */
const char *control_host(void);

/* `fds` may be NULL. Those received are our own (see fd.h); missing ones are -1. */
int control_send(int socket, const void *message, size_t size, const struct control_fds *fds);
/* Sends a request that has no data, and leaves the reply to the caller. */
int control_post(int socket, enum control_op op, uint32_t number);
/* Zeroes what a short message leaves out. Returns -EPIPE at the end. */
int control_receive(int socket, void *message, size_t size, struct control_fds *fds, int flags);
void control_fds_release(struct control_fds *fds);

/* Returns the reply's error, or -EPIPE if the daemon is gone. The reply then has the reason. */
int control_call(int socket, struct control_request *request, const struct control_fds *sent,
		 struct control_reply *reply, struct control_fds *received);
