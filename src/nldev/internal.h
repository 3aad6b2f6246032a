/* What the netlink files share. */
#pragma once

#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>

#include "base/compat.h"
#include "nldev/nldev.h"

/* `rdma` reads into one page, so no message may be larger. */
#define MAX_NETLINK_MESSAGE 4096

struct exchange {
	struct nldev *nldev;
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

/* Starts a message with the device's index and name. */
void message_begin(struct exchange *exchange);
void message_send(struct exchange *exchange);
/* Returns false if the request lacks it. */
bool request_u32(const struct exchange *exchange, uint16_t type, uint32_t *value);

static inline void put_u8(struct exchange *exchange, uint16_t type, uint8_t value)
{
	mnl_attr_put_u8(exchange->message, type, value);
}

static inline void put_u32(struct exchange *exchange, uint16_t type, uint32_t value)
{
	mnl_attr_put_u32(exchange->message, type, value);
}

static inline void put_u64(struct exchange *exchange, uint16_t type, uint64_t value)
{
	mnl_attr_put_u64(exchange->message, type, value);
}

static inline void put_string(struct exchange *exchange, uint16_t type, const char *value)
{
	mnl_attr_put_strz(exchange->message, type, value);
}

/* RDMA netlink does not flag its nests, and `rdma` would not know them if it did. */
static inline struct nlattr *nest_begin(struct exchange *exchange, uint16_t type)
{
	struct nlattr *nest = mnl_attr_nest_start(exchange->message, type);

	nest->nla_type = type;
	return nest;
}

static inline void nest_end(struct exchange *exchange, struct nlattr *nest)
{
	mnl_attr_nest_end(exchange->message, nest);
}

static inline void put_qp_entry(struct exchange *exchange, uint32_t qpn)
{
	struct nlattr *entry = nest_begin(exchange, RDMA_NLDEV_ATTR_RES_QP_ENTRY);

	put_u32(exchange, RDMA_NLDEV_ATTR_RES_LQPN, qpn);
	nest_end(exchange, entry);
}

typedef int nldev_handler(struct exchange *exchange);

nldev_handler answer_summary, answer_qps, answer_cm_ids, answer_objects;
nldev_handler answer_stat_get, answer_stat_set, answer_stat_delete, answer_stat_status;

/* counter_sets.c: per-QP counter sets. */
struct set_member {
	struct list node;
	uint32_t qpn;
	uint64_t baseline[NAMED_COUNTERS];
};

struct counter_set {
	struct list node, members;
	uint32_t id, device;
	uint32_t mask; /* what an automatic set groups by; 0 for a manual one */
	uint8_t qp_type;
	int32_t pid;
	uint64_t departed[NAMED_COUNTERS];
};

struct counter_set *counter_set_find(struct nldev *nldev, unsigned int device, uint32_t id);
/* Binds by hand, to a new set if `*id` is 0. */
int counter_set_bind(struct nldev *nldev, unsigned int device, uint32_t qpn, uint32_t *id);
int counter_set_unbind(struct nldev *nldev, unsigned int device, uint32_t qpn, uint32_t id);
int counter_set_mode(struct nldev *nldev, unsigned int device, uint32_t mask);
enum rdma_nl_counter_mode counter_set_current_mode(struct nldev *nldev, unsigned int device);
void counter_set_read(struct nldev *nldev, const struct counter_set *set,
		      struct snapshot *snapshot);
