#include "scene.h"

#include <sanitizer/asan_interface.h>

#define REGION_LENGTH (16 * KIB)
#define MAX_ACTIONS 64

enum action {
	ACT_INJECT,
	ACT_POST,
	ACT_RECEIVE,
	ACT_WAIT,
	ACT_LOSE,
	ACT_MODIFY,
	ACT_FAULT,
	ACT_REGION,
	ACTIONS
};

void scene_aim(const struct end *target, struct packet *packet, unsigned int flags)
{
	const struct qp *qp = &target->qp;

	if (!(flags & RAW_PSN))
		packet->psn = (int8_t)packet->psn + (opcode_is_request(packet->opcode)
							     ? qp->responder.expected_psn
							     : qp->requester.unacked_psn);
	if (!(flags & RAW_ADDRESS))
		packet->va = address_of(target, (uint16_t)packet->va);
	if (flags & RAW_KEYS)
		return;
	packet->pkey = DEFAULT_PKEY;
	packet->rkey = target->region->key;
	if (opcode_traits(packet->opcode) & HAS_DETH)
		packet->qkey = QKEY;
}

static void post_work(struct end *target, struct input *input, enum action action)
{
	uint32_t opcode = take(input, 1), offset = take(input, 2), length = take(input, 2);

	if (action == ACT_POST)
		post(target, opcode % 16, offset, length)->flags = opcode / 16 & ~IBV_SEND_INLINE;
	else
		post_receive(target, offset, length);
}

static void add_fault(struct end *target, uint32_t choice)
{
	static const char *const rules[] = { "rnr",
					     "nak=sequence",
					     "nak=invalid",
					     "nak=access",
					     "nak=operation",
					     "bad-response",
					     "memory,direction=tx",
					     "memory,direction=rx",
					     "qp-fatal",
					     "cq-error",
					     "cq-load",
					     "srq-error",
					     "srq-load",
					     "device-fatal",
					     "late",
					     "unordered" };

	if (!target->rules[MAX_FAULT_RULES - 2].id)
		add_rule(target, rules[choice % ARRAY_SIZE(rules)])->count = 1;
}

static void act(struct end *target, struct input *input, enum action action)
{
	uint32_t value = action > ACT_RECEIVE ? take(input, 1) : 0;

	switch (action) {
	case ACT_POST:
	case ACT_RECEIVE:
		post_work(target, input, action);
		break;
	case ACT_WAIT:
		/* Endless RNR retries would fill a long wait, so the steps are bounded too. */
		for (uint64_t steps = 0, until = now + (1ULL << value % 32);
		     steps < 32 && step(until); steps++)
			;
		break;
	case ACT_LOSE:
		lose(target, value % 32, value / 32);
		break;
	case ACT_MODIFY:
		try_modify(target, value % 8, 0);
		bring_to(target, IBV_QPS_RTS);
		break;
	case ACT_FAULT:
		add_fault(target, value);
		break;
	default:
		target->region->valid = value & 1;
		target->region->access = value >> 1;
	}
}

static void fence_in(struct end *end)
{
	end->region = add_region(end, REGION_START, REGION_LENGTH, ALL_RIGHTS);
	end->transport.keys->entries[1].valid = false; /* the one that covers everything */
	ASAN_POISON_MEMORY_REGION(end->memory, 128 * KIB);
	ASAN_UNPOISON_MEMORY_REGION(end->memory + REGION_START, REGION_LENGTH);
}

static void connect_as(uint32_t bits)
{
	pair_reset();
	setup.type = IBV_QPT_RC + (bits & 3) % 3;
	setup.attr.path_mtu = IBV_MTU_256 + (bits >> 2 & 3);
	setup.attr.max_dest_rd_atomic = bits >> 4 & 7;
	setup.attr.retry_cnt = setup.attr.rnr_retry = bits >> 7 & 7;
	setup.window = (bits >> 10 & 3) * 2 * KIB;
	setup.frame_packets = bits >> 12 & 1 ? 8 : 1;
	setup.cq_size = bits >> 13 & 1 ? 1 : 255;
	setup.srq = bits >> 14 & 1;
	setup.ipv6 = bits >> 15 & 1;
	pair_connect();
	fence_in(&a);
	fence_in(&b);
}

static void finish(struct end *end)
{
	try_modify(end, IBV_QPS_ERR, 0);
	assert(!end->transport.sends_pending && !end->transport.budget.used);
	assert(!ring_count(&end->qp.send_queue));
	ASAN_UNPOISON_MEMORY_REGION(end->memory, 128 * KIB);
}

void scene_play(struct input *input, void (*inject)(struct end *target, struct input *input))
{
	connect_as(take(input, 2));
	for (int i = 1; i < MAX_ACTIONS && input->left; i++) {
		uint8_t choice = take(input, 1);
		struct end *target = choice & 1 ? &a : &b;

		if (choice / 2 % ACTIONS == ACT_INJECT)
			inject(target, input);
		else
			act(target, input, choice / 2 % ACTIONS);
	}
	step(now);
	finish(&a);
	finish(&b);
}

static void seed_work(enum action action, bool at_a, uint32_t opcode, uint32_t length)
{
	seed_number(action * 2 + at_a, 1);
	seed_number(opcode, 1);
	seed_number(REGION_START, 2);
	seed_number(length, 2);
}

void scene_seed_begin(uint8_t service)
{
	seed_number(0x3c8 | (service == SERVICE_UD ? 2 : service == SERVICE_UC), 2);
	seed_work(ACT_RECEIVE, false, 0, 8 * KIB);
	seed_work(ACT_POST, false, IBV_WR_RDMA_READ, 3 * KIB);
	seed_number(ACT_WAIT * 2, 2);
}

void scene_seed_injection(void)
{
	seed_number(ACT_INJECT * 2, 1);
}

void scene_seed_end(enum ibv_wr_opcode opcode)
{
	seed_work(ACT_POST, true, opcode, 8);
	seed_number(ACT_WAIT * 2 | 30 << 8, 2);
	seed_end();
}
