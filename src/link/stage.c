#include "link/stage.h"

#include "fault/fate.h"
#include "link/capture.h"
#include "link/count.h"
#include "link/datagram.h"
#include "link/emit.h"
#include "link/outlet.h"
#include "link/sockets.h"
#include "link/udp_send.h"

#define MAX_HELD 8192
#define HELD_RESERVE 256	    /* senders wait before the last of the pool goes */
#define REORDER_TIMEOUT MILLISECOND /* if no later packet comes to overtake */
#define RETRY_INTERVAL (100 * MICROSECOND)

/* One packet, whole, with what the rules have done to it. */
struct staged {
	enum fault_direction direction;
	uint32_t corruption;
	struct route route; /* coming in, only its QP number, device and envelope are set */
	struct packet packet;
};

struct held_packet {
	struct timer timer;
	struct list node;
	const struct fault_rule *holder;
	uint32_t holder_id;
	uint64_t release;
	struct staged staged;
	uint8_t payload[MAX_MTU];
};

struct fault_cursor *stage_cursor(struct link *link, uint32_t qpn)
{
	const struct qp_summary *summary;

	if (qpn == MULTICAST_QPN)
		return &link->multicast_faults;
	if (link->lane == DAEMON_LANE)
		return qpn == GSI_QPN ? &link->gsi_faults : NULL;
	summary = lane_find_summary(link->header, qpn);
	return summary ? &link->qp_faults[summary - link->header->summaries] : NULL;
}

struct fault_cursor *stage_start_cursor(struct link *link, uint32_t qpn, uint32_t stream)
{
	struct fault_cursor *cursor = stage_cursor(link, qpn);

	*cursor = (struct fault_cursor){ &link->fault_history, cursor - link->qp_faults, stream };
	return cursor;
}

uint32_t stage_room(struct link *link, const struct route *route)
{
	uint32_t packets = route->way == WAY_RING || fate_caps_rate(link->state->faults)
				   ? 1
				   : min_u64(route->frame_packets, HELD_RESERVE / 4);

	if (load_relaxed(&link->state->capture.devices))
		packets = min_u64(packets, 16);
	if (link->stage.held >= MAX_HELD - HELD_RESERVE ||
	    !capture_has_room(link, (packets + 2) * MAX_PACKET_SIZE))
		return 0;
	return packets;
}

static bool is_captured(const struct link *link, const struct route *route)
{
	unsigned int peer = route->envelope.device;

	if (!load_relaxed(&link->state->capture.devices))
		return false;
	return capture_wants(link, route->device) ||
	       (route->way == WAY_MULTICAST
			? emit_reaches_captured_group(link, route)
			: capture_wants(link, peer) &&
				  device_reaches(link->state, route->device, peer));
}

static void pass_out(struct link *link, const struct staged *staged)
{
	const struct flow *flow = &staged->route.envelope.flow;
	const struct packet *packet = &staged->packet;
	uint8_t datagram[MAX_PACKET_SIZE];

	if (is_captured(link, &staged->route))
		capture_datagram(link, flow, 0, datagram,
				 datagram_make(packet, flow, staged->corruption, datagram));
	emit(link, &staged->route, packet, GATHER(packet->payload, packet->length),
	     staged->corruption);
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

/* Returns NULL, having counted the loss, if the pool is empty. */
static struct held_packet *keep_copy(struct link *link, const struct staged *staged)
{
	struct held_packet *held = take_from_pool(&link->stage);
	bool outgoing = staged->direction == DIRECTION_TX;

	if (!held) {
		count_loss(link, staged->route.device, NULL,
			   outgoing ? COUNTER_TX_ROCE_DISCARDS : COUNTER_RX_ROCE_DISCARDS, 1);
		return NULL;
	}
	link->stage.held++;
	held->staged = *staged;
	held->staged.packet.payload =
		memcpy(held->payload, staged->packet.payload, staged->packet.length);
	if (outgoing && staged->route.socket >= 0) /* the QP may be gone by then */
		held->staged.route.socket = source_port_get(&held->staged.route.envelope.flow);
	return held;
}

static void return_to_pool(struct stage *stage, struct held_packet *held)
{
	stage->held--;
	list_append(&stage->free, &held->node);
}

static void hold(struct link *link, const struct staged *staged, const struct fate *fate)
{
	struct stage *stage = &link->stage;
	struct held_packet *held = keep_copy(link, staged);
	uint64_t release = fate->release;

	if (!held)
		return;
	if (fate->overtaken)
		release = max_u64(release, *link->now) + REORDER_TIMEOUT;
	/* The heap keeps no order among equals, so packets of one instant get distinct times. */
	if (release <= stage->last_release && stage->last_release - release < MAX_HELD)
		release = stage->last_release + 1;
	stage->last_release = held->release = release;
	held->holder = fate->holder;
	held->holder_id = load_relaxed(&fate->holder->id);
	timer_set(&stage->timers, &held->timer, release);
	if (!fate->release)
		list_append(&stage->overtakable, &held->node);
}

/* An incoming packet only joins a queue, so nothing that its delivery sends can re-enter here. */
static void release(struct link *link, struct held_packet *held)
{
	timer_cancel(&link->stage.timers, &held->timer);
	list_remove(&held->node);
	if (held->staged.direction == DIRECTION_RX) {
		list_append(&link->stage.ready, &held->node);
		return;
	}
	pass_out(link, &held->staged);
	if (held->staged.route.socket >= 0) {
		if (link->udp.out.packets)
			udp_flush(link);
		source_port_put(&held->staged.route.socket);
	}
	return_to_pool(&link->stage, held);
}

static bool can_release(struct link *link, const struct staged *staged)
{
	return staged->direction == DIRECTION_RX || staged->route.way != WAY_RING ||
	       outlet_accepts(link, qpn_lane(staged->packet.dest_qp), MAX_PACKET_SIZE);
}

void stage_expire(struct link *link)
{
	struct stage *stage = &link->stage;

	stage->blocked_until = 0;
	while (timers_next(&stage->timers) <= *link->now) {
		struct held_packet *held =
			container_of(timers_first(&stage->timers), struct held_packet, timer);

		if (!can_release(link, &held->staged)) {
			stage->blocked_until = *link->now + RETRY_INTERVAL;
			return;
		}
		release(link, held);
	}
}

static bool holder_has_ended(const struct held_packet *held)
{
	return !held->holder_id || load_relaxed(&held->holder->id) != held->holder_id;
}

/* Those packets get times long past, which keep them in their order. */
void stage_follow_ended_rules(struct link *link)
{
	struct stage *stage = &link->stage;
	struct list in_order = LIST_INIT(in_order);
	struct timer *timer;
	uint64_t time = 0;

	while ((timer = timers_take_due(&stage->timers, NEVER - 1)))
		list_move_to_end(&in_order, &container_of(timer, struct held_packet, timer)->node);
	stage->last_release = stage->blocked_until = 0;
	list_for_each(held, &in_order, struct held_packet, node) {
		list_remove(&held->node);
		if (holder_has_ended(held))
			held->release = ++time;
		else
			stage->last_release = held->release;
		timer_set(&stage->timers, &held->timer, held->release);
	}
}

static void release_overtaken(struct link *link, enum fault_direction direction, uint32_t qpn)
{
	list_for_each(held, &link->stage.overtakable, struct held_packet, node)
		if (held->staged.route.qpn == qpn && held->staged.direction == direction)
			release(link, held);
}

static uint32_t mtu_of(const struct link *link, const struct fault_cursor *cursor)
{
	return cursor->row < LANE_QPS ? link->header->summaries[cursor->row].mtu : 0;
}

static bool draw_fate(struct link *link, enum fault_direction direction, uint32_t qpn,
		      unsigned int device, const struct flow *flow, const struct packet *packet,
		      struct fate *fate)
{
	struct fault_cursor *cursor = stage_cursor(link, qpn);
	struct packet_order *order = cursor && link->by_chance ? cursor_order(cursor) : NULL;
	bool incoming = direction == DIRECTION_RX, fired;
	struct fault_event event = { .device = device,
				     .direction = direction,
				     .class = fault_classify(packet->opcode, qpn),
				     .qpn = qpn,
				     .peer = incoming ? &flow->sgid : &flow->dgid,
				     .out_of_turn =
					     order && !order_in_turn(order, incoming, packet) };

	*fate = (struct fate){ 0 };
	fired = cursor && fate_draw(link->state->faults, cursor, &event,
				    packet_wire_size(packet, flow), *link->now, fate);
	if (order)
		order_record(order, incoming, packet, mtu_of(link, cursor),
			     fate->lost || fate->corrupted);
	return fired;
}

static void pass(struct link *link, const struct staged *staged)
{
	struct held_packet *held;

	if (staged->direction == DIRECTION_TX)
		pass_out(link, staged);
	else if ((held = keep_copy(link, staged)))
		list_append(&link->stage.ready, &held->node);
}

static void carry_out(struct link *link, struct staged *staged, const struct fate *fate)
{
	if (fate->lost)
		return;
	staged->corruption = fate->corrupted ? fate->corruption : NO_CORRUPTION;
	if (fate->marked)
		staged->route.envelope.flow.traffic_class |= ECN_CONGESTED;
	for (int copies = 1 + fate->duplicated; copies; copies--) {
		if (fate->overtaken || fate->release)
			hold(link, staged, fate);
		else
			pass(link, staged);
	}
	if (!fate->overtaken)
		release_overtaken(link, staged->direction, staged->route.qpn);
}

/* Sends packets `first` to `end` of the frame together, as no rule has touched them. */
static int send_untouched(struct link *link, const struct route *route, const struct packet *frame,
			  uint32_t first, uint32_t end, struct gather *payload)
{
	struct packet part;

	if (first == end)
		return 0;
	packet_part(frame, first, end, &part);
	return emit(link, route, &part, payload, NO_CORRUPTION);
}

int stage_send(struct link *link, struct route *route, const struct packet *frame,
	       struct gather *payload)
{
	struct route counted = *route;
	bool captured = is_captured(link, route);
	uint32_t untouched = 0;
	uint8_t bytes[MAX_MTU];

	/* A packet counts as sent even if a rule then drops it. */
	route->pause_until = 0;
	counted.counters = NULL;
	counted.qp_counters = NULL;
	for (uint32_t i = 0; i < frame->span; i++) {
		struct packet packet;
		struct fate fate;

		packet_slice(frame, i, &packet);
		if (!draw_fate(link, DIRECTION_TX, route->qpn, route->device, &route->envelope.flow,
			       &packet, &fate) &&
		    !captured && list_empty(&link->stage.overtakable))
			continue;
		if (send_untouched(link, &counted, frame, untouched, i, payload) ||
		    gather_read(payload, bytes, packet.length))
			return -EFAULT;
		untouched = i + 1;
		packet.payload = bytes;
		route->pause_until = fate.pause_until;
		carry_out(link, &(struct staged){ DIRECTION_TX, 0, counted, packet }, &fate);
	}
	if (send_untouched(link, &counted, frame, untouched, frame->span, payload))
		return -EFAULT;
	count_frame_sent(route, frame);
	return 0;
}

void stage_receive(struct link *link, const struct transit *frame)
{
	link->stage.incoming = *frame;
	link->stage.incoming_left = frame->packet.span;
}

/* Returns true if the incoming frame's next packet passes untouched. */
static bool take_incoming(struct link *link, struct transit *transit)
{
	const struct transit *frame = &link->stage.incoming;
	const struct envelope *envelope = transit->envelope = frame->envelope;
	uint32_t qpn = frame->packet.dest_qp;
	struct fate fate;

	packet_slice(&frame->packet, frame->packet.span - link->stage.incoming_left--,
		     &transit->packet);
	if (!draw_fate(link, DIRECTION_RX, qpn, envelope->device, &envelope->flow, &transit->packet,
		       &fate)) {
		release_overtaken(link, DIRECTION_RX, qpn);
		return true;
	}
	carry_out(
		link,
		&(struct staged){
			.direction = DIRECTION_RX,
			.route = { .qpn = qpn, .device = envelope->device, .envelope = *envelope },
			.packet = transit->packet },
		&fate);
	return false;
}

/* Returns false if the packet was corrupted, and its ICRC showed it. */
static bool take_ready(struct link *link, struct held_packet *held, struct transit *transit)
{
	const struct staged *staged = &held->staged;
	uint8_t datagram[MAX_PACKET_SIZE];

	list_remove(&held->node);
	link->stage.lent = held;
	transit->envelope = &staged->route.envelope;
	transit->packet = staged->packet;
	return staged->corruption == NO_CORRUPTION ||
	       datagram_check_alone(link, datagram,
				    datagram_make(&staged->packet, &transit->envelope->flow,
						  staged->corruption, datagram),
				    transit);
}

bool stage_next(struct link *link, struct transit *transit)
{
	struct stage *stage = &link->stage;

	for (;;) {
		struct held_packet *held = list_first(&stage->ready, struct held_packet, node);

		if (stage->lent)
			return_to_pool(stage, stage->lent);
		stage->lent = NULL;
		if (!held && !stage->incoming_left)
			return false;
		if (held ? take_ready(link, held, transit) : take_incoming(link, transit))
			return true;
	}
}
