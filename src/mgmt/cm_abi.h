/* What passes between a program, the preloaded library and the connection manager. */
#pragma once

#include <netinet/in.h>

#include <rdma/rdma_user_cm.h>

#include "base/util.h"

/* Commands that are newer than the kernel headers of the distributions that we build on. */
enum {
	CM_CMD_RESOLVE_IB_SERVICE = RDMA_USER_CM_CMD_JOIN_MCAST + 1,
	CM_CMD_WRITE_CM_EVENT,
};

/* The part of that command's arguments that has a meaning. */
struct cm_write_event {
	uint32_t id, reserved;
	uint32_t event, status;
	uint64_t argument;
};

/* As librdmacm numbers them. */
enum cm_event_type {
	EVENT_ADDR_RESOLVED,
	EVENT_ADDR_ERROR,
	EVENT_ROUTE_RESOLVED,
	EVENT_ROUTE_ERROR,
	EVENT_CONNECT_REQUEST,
	EVENT_CONNECT_RESPONSE,
	EVENT_CONNECT_ERROR,
	EVENT_UNREACHABLE,
	EVENT_REJECTED,
	EVENT_ESTABLISHED,
	EVENT_DISCONNECTED,
	EVENT_DEVICE_REMOVAL,
	EVENT_MULTICAST_JOIN,
	EVENT_MULTICAST_ERROR,
	EVENT_ADDR_CHANGE,
	EVENT_TIMEWAIT_EXIT,
	EVENT_ADDRINFO_RESOLVED,
	EVENT_ADDRINFO_ERROR,
	EVENT_USER,
	EVENT_INTERNAL,
};

/*
 * What the library remembers of an identifier. The daemon ends with the devices, so the library
 * must raise DEVICE_REMOVAL and destroy the identifier on its own.
 */
struct cm_id_record {
	uint64_t uid;
	uint32_t handle, events_reported;
	bool has_device;
};

#define CM_MAX_RESPONSE 768

/* The answer to one command. It is valid after an error too. */
struct cm_reply {
	uint32_t length; /* of the response */
	uint32_t record_count;
	struct cm_id_record records[2]; /* the identifiers that the command may have changed */
	uint8_t response[CM_MAX_RESPONSE] __attribute__((aligned(8)));
};

/*
 * The descriptors that the daemon sends through a channel's socket when it removes the devices.
 */
enum cm_handover {
	CM_HANDOVER_SOCKET, /* the daemon's end, so that the program's end does not hang up */
	CM_HANDOVER_EVENTS, /* a file of the unread events, each a struct rdma_ucm_event_resp */
	CM_HANDOVER_FDS,
};
