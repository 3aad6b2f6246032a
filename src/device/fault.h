/* Fault rules: what they say, and when they fire. */
#pragma once

#include "base/log.h"
#include "device/usage.h"
#include "wire/packet.h"

#define MAX_FAULT_RULES 16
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
	FAULT_KINDS,
};

#define FAULT_BIT(kind) (1U << (kind))
#define FAULT_RANGE(first, last) (FAULT_BIT((last) + 1) - FAULT_BIT(first))
#define PACKET_FAULTS FAULT_RANGE(FAULT_DROP, FAULT_RATE)
#define FATAL_FAULTS FAULT_RANGE(FAULT_QP_FATAL, FAULT_DEVICE_FATAL)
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

struct fault_rule {
	uint32_t id; /* never reused; 0 while the slot is empty */
	enum fault_kind kind;
	uint64_t value; /* nanoseconds, bits a second, a NAK's syndrome or a resource */
	uint64_t jitter;
	uint64_t probability; /* of PROBABILITY_ONE */
	uint64_t after, count;
	uint64_t seed;
	bool seeded;
	bool immediate; /* strikes the QPs that exist, without waiting for traffic */
	uint8_t directions;
	uint8_t devices;    /* a bit for each; 0 is all */
	uint32_t classes;   /* a bit for each enum traffic_class; 0 is all */
	uint32_t qpn;	    /* 0 is any */
	union ibv_gid peer; /* zero is any */
	char text[FAULT_TEXT_SIZE];
	/* Any process adds to these. */
	uint64_t fired, creations_seen;
	uint64_t rate_free_at[2]; /* when each direction of a capped link falls idle */
};

/* How much of each rule's traffic one QP has seen, so that its faults depend on nothing else. */
struct fault_cursor {
	struct {
		uint32_t rule_id;
		uint32_t seen[2][2]; /* by direction, and by request or response */
	} rules[MAX_FAULT_RULES];
};

struct fault_event {
	unsigned int device;
	enum fault_direction direction;
	enum traffic_class class;
	uint32_t qpn;
	const union ibv_gid *peer;
};

extern const char *const fault_kind_names[FAULT_KINDS];

int fault_rule_parse(const char *text, struct fault_rule *rule, struct reason *reason);

enum traffic_class fault_classify(uint8_t opcode, uint32_t qpn);
/* Whether the rule's device, QP and peer selectors allow the event. */
bool fault_selects(const struct fault_rule *rule, const struct fault_event *event);
/* Counts one firing, unless the rule has used up its count. */
bool fault_spend(struct fault_rule *rule);
/*
 * Offers an event to the rules from `*index` on whose kind is among `kinds`. Returns the first that
 * fires, with random bits for its use, and moves the index past it.
 */
struct fault_rule *fault_next(struct fault_rule rules[MAX_FAULT_RULES], unsigned int *index,
			      uint32_t kinds, struct fault_cursor *cursor,
			      const struct fault_event *event, uint64_t *bits);
bool fault_refuses_creation(struct fault_rule rules[MAX_FAULT_RULES], unsigned int device,
			    enum resource resource);
