#include "fault/match.h"

#include "base/random.h"
#include "base/trace.h"
#include "device/host_list.h"
#include "fault/site.h"

#define STREAM_STRIDE 19 /* changing it would move the faults of every seed */

enum traffic_class fault_classify(uint8_t opcode, uint32_t qpn)
{
	static const uint8_t classes[] = {
		[OPERATION_RESERVED] = TRAFFIC_SEND,
		[OPERATION_SEND] = TRAFFIC_SEND,
		[OPERATION_WRITE] = TRAFFIC_WRITE,
		[OPERATION_READ] = TRAFFIC_READ,
		[OPERATION_ATOMIC] = TRAFFIC_ATOMIC,
		[OPERATION_ATOMIC_WRITE] = TRAFFIC_WRITE,
		[OPERATION_FLUSH] = TRAFFIC_WRITE,
		[OPERATION_READ_RESPONSE] = TRAFFIC_READ_RESPONSE,
		[OPERATION_ACK] = TRAFFIC_ACK,
		[OPERATION_ATOMIC_ACK] = TRAFFIC_ACK,
		[OPERATION_CNP] = TRAFFIC_CNP,
	};

	return qpn == GSI_QPN ? TRAFFIC_CM : classes[opcode_operation(opcode)];
}

bool fault_selects_device(const struct fault_rule *rule, unsigned int device)
{
	return !rule->devices || rule->devices >> device & 1;
}

bool fault_selects_peer(const struct fault_rule *rule, const union ibv_gid *peer)
{
	if (!rule->peer_hosts)
		return gid_is_zero(&rule->peer) || gid_equal(&rule->peer, peer);
	return address_is_in_cluster_range(peer) && address_host(peer) < MAX_HOSTS &&
	       rule->peer_hosts & HOST_BIT(address_host(peer));
}

bool fault_selects(const struct fault_rule *rule, const struct fault_event *event)
{
	return fault_selects_device(rule, event->device) &&
	       (!rule->qpn || rule->qpn == event->qpn) && fault_selects_peer(rule, event->peer);
}

bool fault_spend(struct fault_rule *rule, uint32_t qpn)
{
	uint64_t fired = load_relaxed(&rule->fired);

	do {
		if (fired >= rule->count)
			return false;
	} while (!__atomic_compare_exchange_n(&rule->fired, &fired, fired + 1, true,
					      __ATOMIC_RELAXED, __ATOMIC_RELAXED));
	trace_note(TRACE_FAULT, qpn, "fault", "%s", rule->text);
	return true;
}

/* `stream` keeps apart sequences of events that should not share their luck. */
static bool fires(const struct fault_rule *rule, uint64_t stream, uint64_t ordinal, uint64_t *bits)
{
	uint64_t draw = mix_bits(
		mix_bits(mix_bits(rule->seed) + stream * STREAM_STRIDE + rule->kind) + ordinal);

	*bits = mix_bits(draw);
	return ordinal >= rule->after && draw >> 32 < rule->probability;
}

static bool matches(const struct fault_rule *rule, uint32_t kinds, const struct fault_event *event)
{
	return kinds & FAULT_BIT(rule->kind) && rule->directions & event->direction &&
	       (!rule->classes || rule->classes >> event->class & 1) &&
	       !(event->out_of_turn && fault_rule_takes_chances(rule)) &&
	       fault_selects(rule, event);
}

static enum fault_series series_of(const struct fault_rule *rule, enum traffic_class class)
{
	if (class < TRAFFIC_READ_RESPONSE)
		return SERIES_REQUEST;
	/* For a rule that always fires, `after` counts all kinds of response together. */
	return SERIES_READ_RESPONSE +
	       (fault_rule_takes_chances(rule) ? class - TRAFFIC_READ_RESPONSE : 0);
}

struct fault_rule *fault_next(struct fault_rule rules[MAX_FAULT_RULES], unsigned int *index,
			      uint32_t kinds, struct fault_cursor *cursor,
			      const struct fault_event *event, uint64_t *bits)
{
	bool received = event->direction == DIRECTION_RX;
	bool response = event->class >= TRAFFIC_READ_RESPONSE;

	for (struct fault_rule *rule; (rule = fault_rule_from(rules, rules + *index));) {
		uint64_t stream = received * 2 + response;
		uint32_t id = load_acquire(&rule->id);
		struct fault_position *position;

		*index = rule - rules + 1;
		if (!matches(rule, kinds, event) || (rule->site && rule->site != cursor->stream) ||
		    !(position = cursor_position(cursor, rule - rules, id)))
			continue;
		/* A rule's own seed gives every QP the same faults. */
		if (!rule->seeded)
			stream += (uint64_t)cursor->stream * 4;
		if (fires(rule, stream, position->seen[received][series_of(rule, event->class)]++,
			  bits) &&
		    fault_spend(rule, event->qpn))
			return rule;
	}
	return NULL;
}

/* For the kinds whose matches count in all. */
static bool fires_in_all(struct fault_rule *rule, uint32_t qpn)
{
	uint64_t bits;

	return fires(rule, 0, fetch_add(&rule->matches, 1), &bits) && fault_spend(rule, qpn);
}

int fault_refuses_creation(struct fault_rule rules[MAX_FAULT_RULES], unsigned int device,
			   enum resource resource)
{
	for_each_fault_rule(rule, rules)
		if (rule->kind == FAULT_CREATE && rule->value == resource &&
		    fault_selects(rule,
				  &(struct fault_event){ .device = device, .peer = &rule->peer }) &&
		    fires_in_all(rule, 0))
			return rule->error ? rule->error : EIO;
	return 0;
}

bool fault_has_call_rules(const struct state *state)
{
	if (likely(!load_relaxed(&state->intercepting)))
		return false;
	for_each_fault_rule(rule, state->faults)
		if (rule->kind == FAULT_CALL)
			return true;
	return false;
}

/* A call such as ibv_get_device_list() has a host, but no device. */
static bool selects_caller(const struct fault_rule *rule, const struct fault_call *call)
{
	if (call->device >= 0)
		return fault_selects_device(rule, call->device);
	return !rule->names_device &&
	       (!rule->hosts || (call->host < MAX_HOSTS && rule->hosts & HOST_BIT(call->host)));
}

static bool selects_call(const struct fault_rule *rule, const struct fault_call *call)
{
	return (rule->value == CALL_ANY || rule->value == call->name) &&
	       selects_caller(rule, call) && (!rule->qpn || rule->qpn == call->qpn) &&
	       fault_selects_peer(rule, &call->peer) &&
	       (!rule->classes || rule->classes & call->classes) &&
	       (!rule->site || rule->site == site_here(call->process));
}

struct fault_rule *fault_for_call(struct fault_rule rules[MAX_FAULT_RULES],
				  const struct fault_call *call)
{
	for_each_fault_rule(rule, rules)
		if (rule->kind == FAULT_CALL && selects_call(rule, call) &&
		    fires_in_all(rule, call->qpn))
			return rule;
	return NULL;
}

struct fault_rule *fault_for_step(struct fault_rule rules[MAX_FAULT_RULES],
				  enum connection_step step, unsigned int device,
				  const union ibv_gid *peer)
{
	for_each_fault_rule(rule, rules)
		if (rule->kind == FAULT_CONNECTION && rule->step == step &&
		    fault_selects(rule, &(struct fault_event){ .device = device, .peer = peer }) &&
		    fires_in_all(rule, 0))
			return rule;
	return NULL;
}
