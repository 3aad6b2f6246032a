/* When fault rules fire. */
#pragma once

#include "device/calls.h"
#include "device/state.h"
#include "fault/cursor.h"

struct fault_event {
	unsigned int device;
	enum fault_direction direction;
	enum traffic_class class;
	uint32_t qpn;
	const union ibv_gid *peer;
	bool out_of_turn; /* so rules with a probability pass it by; see order.h */
};

struct fault_call {
	enum call_name name;
	int device; /* negative if the call names none */
	unsigned int host;
	uint32_t qpn;
	uint32_t classes; /* a bit for the traffic class of its first request, if it posts one */
	union ibv_gid peer;
	uint64_t process; /* from fault_name_process() */
};

enum traffic_class fault_classify(uint8_t opcode, uint32_t qpn);
bool fault_selects_device(const struct fault_rule *rule, unsigned int device);
bool fault_selects_peer(const struct fault_rule *rule, const union ibv_gid *peer);
/* Whether the rule's device, QP and peer selectors allow the event. */
bool fault_selects(const struct fault_rule *rule, const struct fault_event *event);
/* Counts one firing, unless the rule has used up its count. The QP, or 0, is for the trace. */
bool fault_spend(struct fault_rule *rule, uint32_t qpn);
/*
 * Offers an event to the rules from `*index` on whose kind is among `kinds`. Returns the first that
 * fires, with random bits for its use, and moves the index past it.
 */
struct fault_rule *fault_next(struct fault_rule rules[MAX_FAULT_RULES], unsigned int *index,
			      uint32_t kinds, struct fault_cursor *cursor,
			      const struct fault_event *event, uint64_t *bits);
/* Returns the errno value with which creating it fails, or 0. */
int fault_refuses_creation(struct fault_rule rules[MAX_FAULT_RULES], unsigned int device,
			   enum resource resource);
bool fault_has_call_rules(const struct state *state);
/* These return the first rule that fires, or NULL. The first is for the thread that calls. */
struct fault_rule *fault_for_call(struct fault_rule rules[MAX_FAULT_RULES],
				  const struct fault_call *call);
struct fault_rule *fault_for_step(struct fault_rule rules[MAX_FAULT_RULES],
				  enum connection_step step, unsigned int device,
				  const union ibv_gid *peer);
