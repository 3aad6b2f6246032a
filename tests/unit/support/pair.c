/* Owns the queues and keys, and records what the transport says. */
#include "support/pair.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "fault/parse.h"
#include "support/flows.h"
#include "support/transitions.h"
#include "transport/held.h"

struct setup setup;
struct end a, b;

static struct end *end_of(struct qp *qp)
{
	return container_of(qp, struct end, qp);
}

static void event(struct qp *qp, void *source, enum ibv_event_type type)
{
	struct end *end = end_of(qp);

	if (type == IBV_EVENT_CQ_ERR)
		assert(source == qp->send_cq || source == qp->receive_cq);
	else if (type == IBV_EVENT_SRQ_ERR || type == IBV_EVENT_SRQ_LIMIT_REACHED)
		assert(source == qp->receive_queue);
	else
		assert(source == qp);
	end->events[end->event_count++ % ARRAY_SIZE(end->events)] = type;
}

static void failed(struct qp *qp, const struct failure *failure)
{
	struct end *end = end_of(qp);

	end->failures++;
	copy_string(end->cause, sizeof(end->cause), failure->cause);
	copy_string(end->advice, sizeof(end->advice), failure->advice ? failure->advice : "");
}

static const struct transport_observer observer = { event, failed };

static void release(struct end *end)
{
	if (end->qp.held)
		held_end(&end->qp);
	if (end->memory) {
		memory_unmap(end->memory, MEMORY_SIZE);
		memory_unmap(end->transport.keys, sizeof(struct key_table));
	}
	ring_free(&end->qp.send_queue);
	ring_free(&end->receives.ring);
	ring_free(&end->send_cq.ring);
	ring_free(&end->receive_cq.ring);
	fault_history_free(&end->fault_history);
	memset(end, 0, sizeof(*end));
}

void pair_reset(void)
{
	network_clear();
	release(&a);
	release(&b);
	/* Any exchange of more than two packets crosses the point where PSNs wrap. */
	setup = (struct setup){ .type = IBV_QPT_RC,
				.frame_packets = 1,
				.cq_size = 255,
				.attr = { .port_num = PORT_NUMBER,
					  .qp_access_flags = REMOTE_RIGHTS,
					  .qkey = QKEY,
					  .path_mtu = IBV_MTU_1024,
					  .sq_psn = PSN_MASK - 1,
					  .timeout = 14,
					  .retry_cnt = 7,
					  .rnr_retry = 7,
					  .min_rnr_timer = 12,
					  .max_rd_atomic = 4,
					  .max_dest_rd_atomic = 4 } };
}

struct key_entry *add_key(struct end *end, enum key_kind kind)
{
	struct key_table *keys = end->transport.keys;
	uint32_t index = ++end->keys_made, key = end->qp.qpn << 16 | index << 8;

	keys->entries[index] = (struct key_entry){ .key = key, .kind = kind, .pd = PD };
	keys->slots[key_slot(key)] = index;
	return &keys->entries[index];
}

struct key_entry *add_region(struct end *end, uint32_t offset, uint64_t length, uint32_t access)
{
	struct key_entry *region = add_key(end, KEY_MR);

	region->valid = true;
	region->access = access;
	region->iova = region->address = address_of(end, offset);
	region->length = length;
	return region;
}

struct fault_rule *add_rule(struct end *end, const char *text)
{
	struct fault_rule *rule = end->rules;
	struct reason reason;

	while (rule->id)
		rule++;
	if (rule == end->rules + MAX_FAULT_RULES - 1 || fault_rule_parse(text, rule, &reason))
		abort();
	rule->id = rule - end->rules + 1;
	end->transport.rules = end->rules;
	return rule;
}

void open_congestion_window(struct end *end)
{
	congestion_init(&end->qp.congestion);
}

static void make_queues(struct end *end)
{
	end->receives =
		(struct receive_queue){ .shared = setup.srq, .pd = PD, .max_sge = LIST_LENGTH };
	if (ring_init(&end->qp.send_queue, QUEUE_DEPTH, sizeof(struct send_wqe) + INLINE_SIZE) ||
	    receive_queue_set_capacity(&end->receives, QUEUE_DEPTH) ||
	    cq_set_capacity(&end->send_cq, setup.cq_size) ||
	    cq_set_capacity(&end->receive_cq, setup.cq_size))
		abort();
}

static void create(struct end *end, struct end *peer, uint32_t qpn)
{
	static struct address *addresses[2][MAX_HANDLES];

	addresses[end == &b][AH] = &end->address;
	end->address.pd = PD;
	adapter_load(ADAPTER_OWN, &end->adapter);
	end->timer = NEVER;
	end->peer = peer;
	end->fault_cursor.history = &end->fault_history;
	end->memory = memory_reserve(MEMORY_SIZE);
	end->transport = (struct transport){ .observer = &observer,
					     .now_is_exact = !setup.lazy_clock,
					     .now = now,
					     .keys = memory_reserve(sizeof(struct key_table)),
					     .binding_lock = &end->binding_lock,
					     .addresses = addresses[end == &b],
					     .budget.limit = setup.window };
	end->qp = (struct qp){ .transport = &end->transport,
			       .counters = end->counters,
			       .port_counters = &end->port,
			       .qpn = qpn,
			       .pd = PD,
			       .service = *service_find(setup.type),
			       .mtu = mtu_to_bytes(setup.attr.path_mtu),
			       .fault_cursor = &end->fault_cursor,
			       .receive_queue = &end->receives,
			       .send_cq = &end->send_cq,
			       .receive_cq = &end->receive_cq,
			       .adapter = &end->adapter,
			       .path.owner = setup.window ? -1 : 0,
			       .responder.responses = end->responses };
	congestion_init(&end->qp.congestion);
	make_queues(end);
	end->region = add_region(end, 0, MEMORY_SIZE, ALL_RIGHTS);
}

void pair_create(void)
{
	create(&a, &b, 0xa);
	create(&b, &a, 0xb);
	a.qp.path.flow = b.qp.path.flow = sample_flow(setup.ipv6);
	b.qp.path.flow.sgid = a.qp.path.flow.dgid;
	b.qp.path.flow.dgid = a.qp.path.flow.sgid;
	a.address.path = a.qp.path;
	b.address.path = b.qp.path;
}

int try_modify(struct end *end, enum ibv_qp_state state, int mask)
{
	struct ibv_qp_attr attr = setup.attr;
	int error;

	attr.qp_state = state;
	attr.dest_qp_num = end->peer->qp.qpn;
	attr.rq_psn = attr.sq_psn;
	error = qp_check_modify(&end->qp, &attr, mask | IBV_QP_STATE, IBV_MTU_2048);
	if (!error)
		qp_modify(&end->qp, &attr, mask | IBV_QP_STATE);
	return error;
}

int try_advance(struct end *end, int mask_changes)
{
	enum ibv_qp_state from = end->qp.state;

	return try_modify(end, from + 1, required_attributes(setup.type, from) ^ mask_changes);
}

void bring_to(struct end *end, enum ibv_qp_state state)
{
	while (end->qp.state < state)
		if (try_advance(end, 0))
			abort();
}

void pair_connect(void)
{
	pair_create();
	bring_to(&a, IBV_QPS_RTS);
	bring_to(&b, IBV_QPS_RTS);
}
