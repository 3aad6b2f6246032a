/*
 * Datagrams from the ICRC check to the QPs' memory, in the midst of real traffic. An input is a
 * set-up and then a list of actions. The bytes around each region are poisoned.
 */
#include <sanitizer/asan_interface.h>

#include "fuzz.h"
#include "link/internal.h"
#include "support/captures.h"
#include "support/pair.h"

#define REGION_START 64
#define REGION_LENGTH (16 * KIB)
#define MAX_ACTIONS 64

enum action {
	ACT_DATAGRAM,
	ACT_POST,
	ACT_RECEIVE,
	ACT_WAIT,
	ACT_LOSE,
	ACT_MODIFY,
	ACT_FAULT,
	ACT_REGION,
	ACTIONS
};
/* What a datagram keeps as the input has it. The rest is put right, which luck never would. */
enum {
	RAW_PSN = 1,
	RAW_ADDRESS = 2,
	RAW_KEYS = 4,
	RAW_ICRC = 8,
	MARKED = 16
};

static struct link *receiver;
static struct end *target;

static void deliver(struct link *link, unsigned int device, const struct packet *packet,
		    const struct flow *flow)
{
	qp_receive(&target->qp, packet, flow);
}

static void aim(struct packet *packet, unsigned int flags)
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

/* The input has the headers and the size; the payload is zeros. */
static void send_datagram(struct input *input)
{
	unsigned int flags = take(input, 1);
	uint8_t bytes[MAX_PACKET_SIZE + 64] = { 0 };
	uint32_t size = take(input, 2) % sizeof(bytes);
	struct flow flow = target->peer->qp.path.flow;
	struct icrc_prefix prefix;
	struct packet packet;

	take_bytes(input, bytes, MAX_HEADER_SIZE);
	flow.traffic_class = flags & MARKED ? ECN_CONGESTED : 0;
	if (!packet_decode(bytes, size, &packet)) {
		aim(&packet, flags);
		packet_encode_headers(&packet, bytes);
	}
	icrc_prefix_init(&prefix, &flow, size);
	if (!(flags & RAW_ICRC) && size >= BTH_SIZE + ICRC_SIZE)
		icrc_seal(&prefix, flags, bytes);
	link_receive_datagram(receiver, &(struct envelope){ .flow = &flow }, bytes, size);
}

static void post_work(struct input *input, enum action action)
{
	uint32_t opcode = take(input, 1), offset = take(input, 2), length = take(input, 2);

	if (action == ACT_POST)
		post(target, opcode % 16, offset, length)->wr.send_flags =
			opcode / 16 & ~IBV_SEND_INLINE;
	else
		post_receive(target, offset, length);
}

static void act(struct input *input, enum action action)
{
	uint32_t value = action > ACT_RECEIVE ? take(input, 1) : 0;

	switch (action) {
	case ACT_DATAGRAM:
		send_datagram(input);
		break;
	case ACT_POST:
	case ACT_RECEIVE:
		post_work(input, action);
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
		target->intercepting = true;
		target->fault =
			(struct injected_fault){ value % FAULT_KINDS, AETH_NAK + value / 64 };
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
	assert(!end->transport.sends_pending && !end->transport.window.used);
	assert(!ring_count(&end->qp.send_queue));
	ASAN_UNPOISON_MEMORY_REGION(end->memory, 128 * KIB);
}

void fuzz_one(struct input *input)
{
	connect_as(take(input, 2));
	for (int i = 1; i < MAX_ACTIONS && input->left; i++) {
		uint8_t choice = take(input, 1);

		target = choice & 1 ? &a : &b;
		act(input, choice / 2 % ACTIONS);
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

/* Each captured packet meets a QP of its service that has a receive, and a READ in flight. */
static void seed_from(struct captured *captured)
{
	uint8_t service = captured->bytes[0] & SERVICE_MASK;
	struct packet packet;

	packet_decode(captured->bytes, captured->size, &packet);
	packet.psn = 0;
	packet.va = REGION_START;
	packet_encode_headers(&packet, captured->bytes);
	seed_number(0x3c8 | (service == SERVICE_UD ? 2 : service == SERVICE_UC), 2);
	seed_work(ACT_RECEIVE, false, 0, 8 * KIB);
	seed_work(ACT_POST, false, IBV_WR_RDMA_READ, 3 * KIB);
	seed_number(ACT_WAIT * 2, 2);
	seed_number(ACT_DATAGRAM * 2, 2);
	seed_number(captured->size, 2);
	seed_bytes(captured->bytes, MAX_HEADER_SIZE);
	seed_work(ACT_POST, true, captured->size % 7, 8);
	seed_number(ACT_WAIT * 2 | 30 << 8, 2);
	seed_end();
}

void fuzz_start(void)
{
	static const struct link_ops ops = { .deliver = deliver };

	receiver = memory_reserve(sizeof(*receiver));
	receiver->ops = &ops;
	receiver->state = memory_reserve(sizeof(struct state));
	receiver->record = receiver->state->records;
	captures_visit("*", seed_from);
}
