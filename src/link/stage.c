/* The slow path in front of both links, where faults act on single packets. */
#include "base/random.h"
#include "link/internal.h"
#include "link/sockets.h"

#define MAX_HELD 8192
#define HELD_RESERVE 64			      /* senders wait before the last of the pool goes */
#define REORDER_TIMEOUT MILLISECOND	      /* if no later packet comes to overtake */
#define RATE_QUEUE_TIME MILLISECOND	      /* of a capped path, before its senders pause */
#define RX_RATE_QUEUE_TIME (20 * MILLISECOND) /* before it drops what it cannot pause */
#define RETRY_INTERVAL (100 * MICROSECOND)

/* One packet, whole, on its way in or out. */
struct transit {
	enum fault_direction direction;
	uint32_t qpn;	  /* ours */
	struct path path; /* coming in, only its flow and device are set */
	uint8_t member;
	uint32_t corruption;
	struct packet packet;
};

struct held_packet {
	struct timer timer;
	struct list node;
	struct transit transit;
	uint8_t payload[MAX_MTU];
};

struct fate {
	bool lost, overtaken;
	unsigned int copies;
	uint64_t release; /* 0 is now */
	uint64_t pause_until;
};

static bool caps_rate(const struct state *state)
{
	for (unsigned int i = 0; i < MAX_FAULT_RULES && load_acquire(&state->faults[i].id); i++)
		if (state->faults[i].kind == FAULT_RATE)
			return true;
	return false;
}

/* Faults act on single packets either way; a longer frame only spares the transport some work. */
uint32_t stage_room(struct link *link, bool local)
{
	uint32_t packets = local || caps_rate(link->state) ? 1 : HELD_RESERVE / 4;

	if (link->stage.held >= MAX_HELD - HELD_RESERVE ||
	    !capture_has_room(link, (packets + 2) * MAX_PACKET_SIZE))
		return 0;
	return packets;
}

static void pass_out(struct link *link, struct transit *transit)
{
	struct path *path = &transit->path;
	struct iovec vector;
	struct gather payload =
		gather_from(&vector, transit->packet.payload, transit->packet.length);
	uint8_t datagram[MAX_PACKET_SIZE];

	if (capture_wants(link, path->device) ||
	    (path_is_local(path) && capture_wants(link, path->owner)))
		capture_datagram(link, &path->flow, 0, datagram,
				 link_make_datagram(&transit->packet, &path->flow,
						    transit->corruption, datagram));
	link_emit(link, &(struct shipment){ .path = path,
					    .frame = &transit->packet,
					    .payload = &payload,
					    .member = transit->member,
					    .counted = true,
					    .corruption = transit->corruption });
}

static void pass_in(struct link *link, const struct transit *transit)
{
	const struct flow *flow = &transit->path.flow;
	struct envelope envelope = { FRAME_PACKETS, transit->path.device, transit->member, flow };
	uint8_t datagram[MAX_PACKET_SIZE];

	if (transit->corruption == NO_CORRUPTION)
		link_accept(link, &envelope, &transit->packet);
	else
		link_receive_datagram(
			link, &envelope, datagram,
			link_make_datagram(&transit->packet, flow, transit->corruption, datagram));
}

static void pass(struct link *link, struct transit *transit)
{
	if (transit->direction == DIRECTION_TX)
		pass_out(link, transit);
	else
		pass_in(link, transit);
}

static struct held_packet *take_from_pool(struct stage *stage)
{
	struct held_packet *held = list_first(&stage->free, struct held_packet, node);

	if (held) {
		list_remove(&held->node);
		return held;
	}
	if (!stage->pool)
		stage->pool = memory_reserve(MAX_HELD * sizeof(*stage->pool));
	if (!stage->timers.heap)
		stage->timers.heap = memory_reserve((MAX_HELD + 1) * sizeof(void *));
	if (!stage->pool || !stage->timers.heap || stage->pool_used == MAX_HELD)
		return NULL;
	return &stage->pool[stage->pool_used++];
}

static void lose(struct link *link, const struct transit *transit)
{
	link_count_loss(link, transit->path.device, NULL,
			transit->direction == DIRECTION_TX ? COUNTER_TX_ROCE_DISCARDS
							   : COUNTER_RX_ROCE_DISCARDS,
			1);
}

static void hold(struct link *link, const struct transit *transit, uint64_t release,
		 bool overtakable)
{
	struct stage *stage = &link->stage;
	struct held_packet *held = take_from_pool(stage);

	if (!held) {
		lose(link, transit);
		return;
	}
	stage->held++;
	held->transit = *transit;
	held->transit.packet.payload =
		memcpy(held->payload, transit->packet.payload, transit->packet.length);
	if (transit->path.socket >= 0) /* the QP may be gone by then */
		held->transit.path.socket = source_port_get(&held->transit.path.flow);
	/* The heap keeps no order among equals, so packets of one instant get distinct times. */
	if (release <= stage->last_release && stage->last_release - release < MAX_HELD)
		release = stage->last_release + 1;
	stage->last_release = release;
	timer_set(&stage->timers, &held->timer, release);
	if (overtakable)
		list_append(&stage->overtakable, &held->node);
}

static void release(struct link *link, struct held_packet *held)
{
	timer_cancel(&link->stage.timers, &held->timer);
	list_remove(&held->node);
	pass(link, &held->transit);
	if (held->transit.path.socket >= 0) {
		link_flush(link);
		source_port_put(&held->transit.path.socket);
	}
	link->stage.held--;
	list_append(&link->stage.free, &held->node);
}

static bool can_release(struct link *link, const struct transit *transit)
{
	return transit->direction == DIRECTION_RX || !path_is_local(&transit->path) ||
	       shm_has_room(link, qpn_lane(transit->packet.dest_qp), MAX_PACKET_SIZE);
}

void link_expire(struct link *link)
{
	struct stage *stage = &link->stage;

	stage->blocked_until = 0;
	while (timers_next(&stage->timers) <= *link->now) {
		struct held_packet *held =
			container_of(stage->timers.heap[1], struct held_packet, timer);

		if (!can_release(link, &held->transit)) {
			stage->blocked_until = *link->now + RETRY_INTERVAL;
			return;
		}
		release(link, held);
	}
}

static void release_overtaken(struct link *link, const struct transit *overtaker)
{
	list_for_each(held, &link->stage.overtakable, struct held_packet, node)
		if (held->transit.qpn == overtaker->qpn &&
		    held->transit.direction == overtaker->direction)
			release(link, held);
}

/* All processes share a capped path, so they queue on one clock. */
static void queue_for_rate(struct fault_rule *rule, const struct transit *transit, uint64_t now,
			   struct fate *fate)
{
	bool incoming = transit->direction == DIRECTION_RX;
	uint64_t bits = 8ULL * packet_wire_size(&transit->packet, &transit->path.flow);
	uint64_t *free_at = &rule->rate_free_at[incoming], start = load_relaxed(free_at), end;

	do {
		fate->lost = incoming && start > now + RX_RATE_QUEUE_TIME;
		if (fate->lost)
			return;
		end = max_u64(start, now) + bits * SECOND / max_u64(rule->value, 1);
	} while (!__atomic_compare_exchange_n(free_at, &start, end, true, __ATOMIC_RELAXED,
					      __ATOMIC_RELAXED));
	fate->release = max_u64(fate->release, now) + (end - now);
	fate->pause_until = end - min_u64(end, RATE_QUEUE_TIME);
}

static void apply(struct fault_rule *rule, uint64_t bits, struct transit *transit, uint64_t now,
		  struct fate *fate)
{
	uint64_t delay;

	switch (rule->kind) {
	case FAULT_DROP:
		fate->lost = true;
		break;
	case FAULT_CORRUPT:
		transit->corruption = bits >> 33;
		break;
	case FAULT_DUPLICATE:
		fate->copies = 2;
		break;
	case FAULT_REORDER:
		fate->overtaken = true;
		break;
	case FAULT_DELAY:
		delay = rule->value + bits % (2 * rule->jitter + 1);
		fate->release =
			max_u64(fate->release, now) + (delay - min_u64(delay, rule->jitter));
		break;
	case FAULT_ECN:
		transit->path.flow.traffic_class |= ECN_CONGESTED;
		break;
	default:
		queue_for_rate(rule, transit, now, fate);
	}
}

/* Returns until when the sender should pause. */
static uint64_t run_through(struct link *link, struct transit *transit, struct fault_cursor *cursor)
{
	const struct flow *flow = &transit->path.flow;
	struct fault_event event = { transit->path.device, transit->direction,
				     fault_classify(transit->packet.opcode, transit->qpn),
				     transit->qpn,
				     transit->direction == DIRECTION_TX ? &flow->dgid
									: &flow->sgid };
	struct fate fate = { .copies = 1 };
	struct fault_rule *rule;
	unsigned int index = 0;
	uint64_t bits;

	while (cursor && !fate.lost &&
	       (rule = fault_next(link->state->faults, &index, PACKET_FAULTS, cursor, &event,
				  &bits)))
		apply(rule, bits, transit, *link->now, &fate);
	for (unsigned int i = 0; !fate.lost && i < fate.copies; i++) {
		if (fate.overtaken)
			hold(link, transit, max_u64(fate.release, *link->now) + REORDER_TIMEOUT,
			     !fate.release);
		else if (fate.release)
			hold(link, transit, fate.release, false);
		else
			pass(link, transit);
	}
	if (!fate.lost && !fate.overtaken)
		release_overtaken(link, transit);
	return fate.pause_until;
}

int stage_send(struct link *link, struct sender *sender, const struct shipment *shipment)
{
	uint8_t payload[MAX_MTU];

	for (uint32_t i = 0; i < shipment->frame->span; i++) {
		struct transit transit = { DIRECTION_TX,     sender->qpn,   *shipment->path,
					   shipment->member, NO_CORRUPTION, { 0 } };

		packet_slice(shipment->frame, i, &transit.packet);
		transit.packet.payload = payload;
		if (gather_read(shipment->payload, payload, transit.packet.length))
			return -EFAULT;
		sender->pause_until = run_through(link, &transit, sender->cursor);
	}
	link_count_sent(link, shipment);
	return 0;
}

void stage_receive(struct link *link, const struct envelope *envelope, const struct packet *frame)
{
	struct fault_cursor *cursor = link->ops->find_cursor(link, frame->dest_qp);

	for (uint32_t i = 0; i < frame->span; i++) {
		struct transit transit = {
			DIRECTION_RX,
			frame->dest_qp,
			{ .flow = *envelope->flow, .device = envelope->device, .socket = -1 },
			envelope->member,
			NO_CORRUPTION,
			{ 0 }
		};

		packet_slice(frame, i, &transit.packet);
		run_through(link, &transit, cursor);
	}
}
