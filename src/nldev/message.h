/* A request's attributes, and the messages that answer it. */
#pragma once

#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>

#include "base/compat.h"
#include "nldev/nldev.h"

/* `rdma` reads into one page, so no message may be larger. */
#define MAX_NETLINK_MESSAGE 4096

/* One request, while it is being answered. */
struct nldev_call {
	struct nldev *nldev;
	unsigned int host;
	const struct nlmsghdr *request;
	const struct nlattr *attributes[RDMA_NLDEV_ATTR_MAX];
	bool dump;
	struct device *device; /* that the request names, or that a dump has reached */
	unsigned int device_index;
	nldev_sink *sink;
	void *context;
	struct nlmsghdr *message; /* being built */
	char buffer[2 * MAX_NETLINK_MESSAGE] __attribute__((aligned(8)));
};

void message_begin_bare(struct nldev_call *call, uint16_t type);
/* Starts a message with the device's index and name. */
void message_begin(struct nldev_call *call);
void message_send(struct nldev_call *call);
/* Returns false if the request lacks it. */
bool request_u32(const struct nldev_call *call, uint16_t type, uint32_t *value);

static inline void put_u8(struct nldev_call *call, uint16_t type, uint8_t value)
{
	mnl_attr_put_u8(call->message, type, value);
}

static inline void put_u32(struct nldev_call *call, uint16_t type, uint32_t value)
{
	mnl_attr_put_u32(call->message, type, value);
}

static inline void put_u64(struct nldev_call *call, uint16_t type, uint64_t value)
{
	mnl_attr_put_u64(call->message, type, value);
}

static inline void put_string(struct nldev_call *call, uint16_t type, const char *value)
{
	mnl_attr_put_strz(call->message, type, value);
}

/* RDMA netlink does not flag its nests, and `rdma` would not know them if it did. */
static inline struct nlattr *nest_begin(struct nldev_call *call, uint16_t type)
{
	struct nlattr *nest = mnl_attr_nest_start(call->message, type);

	nest->nla_type = type;
	return nest;
}

static inline void nest_end(struct nldev_call *call, struct nlattr *nest)
{
	mnl_attr_nest_end(call->message, nest);
}

static inline void put_qp_entry(struct nldev_call *call, uint32_t qpn)
{
	struct nlattr *entry = nest_begin(call, RDMA_NLDEV_ATTR_RES_QP_ENTRY);

	put_u32(call, RDMA_NLDEV_ATTR_RES_LQPN, qpn);
	nest_end(call, entry);
}
