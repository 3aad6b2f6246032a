/* A fault rule, as processes share it. fault/ parses, stores and matches rules. */
#pragma once

#include "base/log.h"
#include "device/usage.h"
#include "wire/packet.h"

#define MAX_FAULT_RULES 256
#define FAULT_TEXT_SIZE 160
#define PROBABILITY_ONE (1ULL << 32)

enum fault_kind {
	FAULT_NONE,
	/* On packets, in front of the links. */
	FAULT_DROP,
	FAULT_CORRUPT,
	FAULT_DUPLICATE,
	FAULT_REORDER,
	FAULT_DELAY,
	FAULT_ECN,
	FAULT_RATE,
	/* On messages, inside the transport. */
	FAULT_RNR,
	FAULT_NAK,
	FAULT_BAD_RESPONSE,
	FAULT_MEMORY,
	FAULT_QP_FATAL,
	FAULT_CQ_ERROR,
	FAULT_CQ_LOAD,
	FAULT_SRQ_ERROR,
	FAULT_SRQ_LOAD,
	FAULT_DEVICE_FATAL,
	/* On verbs that create something. */
	FAULT_CREATE,
	/* On a device, by the daemon. */
	FAULT_GID_MOVE,
	/* Timing that is hostile but legal. */
	FAULT_LATE,
	FAULT_UNORDERED,
	FAULT_ARM_RACE,
	FAULT_CALL,	  /* on any verb or rdma_cm call */
	FAULT_CONNECTION, /* on a step of the connection manager's */
	FAULT_KINDS,
};

#define FAULT_BIT(kind) (1U << (kind))
#define FAULT_RANGE(first, last) (FAULT_BIT((last) + 1) - FAULT_BIT(first))
#define PACKET_FAULTS FAULT_RANGE(FAULT_DROP, FAULT_RATE)
#define FATAL_FAULTS FAULT_RANGE(FAULT_QP_FATAL, FAULT_DEVICE_FATAL)
#define TIMING_FAULTS FAULT_RANGE(FAULT_LATE, FAULT_ARM_RACE)
#define SRQ_FAULTS FAULT_RANGE(FAULT_SRQ_ERROR, FAULT_SRQ_LOAD)

enum fault_direction {
	DIRECTION_TX = 1,
	DIRECTION_RX = 2,
	DIRECTION_BOTH = 3
};

enum traffic_class {
	TRAFFIC_SEND,
	TRAFFIC_WRITE,
	TRAFFIC_READ,
	TRAFFIC_ATOMIC,
	TRAFFIC_CM,
	TRAFFIC_READ_RESPONSE,
	TRAFFIC_ACK,
	TRAFFIC_CNP,
	TRAFFIC_CLASSES,
};

/* A bit for each device. */
__extension__ typedef unsigned __int128 device_set;

struct fault_rule {
	uint32_t id; /* never reused; 0 unless the rule is in force */
	enum fault_kind kind;
	uint64_t value; /* nanoseconds, bits a second, a NAK's syndrome, or the kind's enum */
	uint64_t jitter;
	uint64_t probability; /* of PROBABILITY_ONE */
	uint64_t after, count;
	uint64_t duration; /* 0 is until it is removed */
	uint64_t seed;
	bool seeded;
	bool immediate;	   /* strikes the QPs that exist, without waiting for traffic */
	bool names_device; /* and not only a host */
	uint8_t directions;
	device_set devices; /* 0 is all; by number, and by index after fault_rule_resolve() */
	uint64_t hosts, peer_hosts; /* a bit for each; 0 is all */
	uint32_t classes;	    /* a bit for each enum traffic_class; 0 is all */
	uint32_t qpn;		    /* 0 is any */
	union ibv_gid peer;	    /* zero is any */
	uint32_t site;		    /* of a call, or a QP's stream; 0 is any */
	uint8_t error;		    /* the errno of a call that fails; 0 is the call's usual one */
	uint8_t step;		    /* enum connection_step */
	char text[FAULT_TEXT_SIZE];
	uint32_t given_id; /* stays when the rule has ended, for reports */
	bool from_settings;
	uint64_t ends_at;
	/* Any process adds to these. */
	uint64_t fired, matches;  /* the latter for kinds that count in all, not for each QP */
	uint64_t rate_free_at[2]; /* when each direction of a capped link falls idle */
};

/*
 * The first rule in force from `from` on, or NULL. Slots are taken in order, and a rule that has
 * ended leaves its kind, so no rule follows a slot without one.
 */
static inline struct fault_rule *fault_rule_from(const struct fault_rule rules[MAX_FAULT_RULES],
						 const struct fault_rule *from)
{
	for (; from < rules + MAX_FAULT_RULES && load_relaxed(&from->kind); from++)
		if (load_acquire(&from->id))
			return (struct fault_rule *)from;
	return NULL;
}

#define for_each_fault_rule(rule, rules)                                         \
	for (__typeof__(&(rules)[0]) rule = fault_rule_from(rules, rules); rule; \
	     rule = fault_rule_from(rules, rule + 1))

static inline bool fault_rules_in_force(const struct fault_rule rules[MAX_FAULT_RULES])
{
	return fault_rule_from(rules, rules);
}

static inline bool fault_rule_takes_chances(const struct fault_rule *rule)
{
	return rule->probability < PROBABILITY_ONE;
}
