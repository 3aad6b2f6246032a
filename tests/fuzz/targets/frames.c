/*
 * What another process may write in its ring, from inbox_next() through the stage to the QPs'
 * memory, or there by header prediction. Only each frame's stamp is put right.
 */
#include "link/lanes.h"
#include "link/outlet.h"
#include "link/predicted.h"
#include "scene.h"
#include "transport/predicted.h"

#define STAMP_SIZE sizeof(uint64_t)
#define HEADER_SIZE offsetof(struct packet, payload)
#define PAYLOAD_OFFSET 128     /* in the seeds */
#define LONG_PAYLOAD_OFFSET 64 /* the only one that the predicted reader takes */

enum {
	NO_ENVELOPE = FIRST_FREE_FLAG,
	LEFT_WAITING = 2 * FIRST_FREE_FLAG,
	ADDS_RULE = 4 * FIRST_FREE_FLAG, /* the two bits above say which */
	PREDICTS = 8 * FIRST_FREE_FLAG
};

static struct outlet *outlet;

/* ASan does not know where a ring ends. */
static void check_payload(const struct packet *packet)
{
	const uint8_t *ring = inbox_ring(bob->link, alice->number)->bytes;
	uint64_t offset = (uintptr_t)packet->payload - (uintptr_t)ring;

	if (!packet->placed && offset < FRAME_RING_STRIDE)
		assert(offset + packet->length <= FRAME_RING_SIZE);
}

static void deliver_transit(struct end *target, const struct transit *transit)
{
	const struct packet *packet = &transit->packet;

	check_payload(packet);
	assert(transit->envelope->device < state->device_count);
	assert(transit->envelope->member < MAX_MEMBERS);
	if (target)
		qp_receive(&target->qp, packet, &transit->envelope->flow, transit->wire_size);
}

static void deliver_staged(struct end *target)
{
	struct transit transit;

	while (link_next_staged(bob->link, &transit))
		deliver_transit(target, &transit);
}

static void receive_all(struct end *target)
{
	struct link *link = refreshed(bob);
	struct transit transit = { 0 };
	struct inbox_pass pass;

	while (inbox_waiting(link)) {
		for (inbox_begin(link, &pass); inbox_next(link, &pass, &transit);) {
			if (link_admit(link, &transit))
				deliver_transit(target, &transit);
			else
				deliver_staged(target);
		}
	}
	link_time += MILLISECOND;
	stage_expire(link);
	deliver_staged(target);
}

/* The two readers must agree on a frame that the prediction takes. */
static void check_against_general_reader(struct frame_reader reader, const struct inlet *passed,
					 const struct packet *predicted)
{
	struct packet packet;
	uint32_t size;
	int kind = frame_read(&reader, &packet, &size);

	assert(kind == FRAME_PACKETS && reader.tail + size == passed->reader.tail);
	assert(packet.opcode == predicted->opcode && packet.psn == predicted->psn &&
	       packet.length == predicted->length);
	assert(!packet.length || packet.payload == predicted->payload);
}

/* As a lane does, but on the scene's exact clock. Returns false to leave it to the general way. */
static bool receive_predicted(struct qp *qp, struct inlet *inlet)
{
	const struct route *route = route_between(bob, alice);
	const struct envelope *envelope = inlet_envelope(inlet);
	struct frame_reader before = inlet->reader;
	uint8_t opcode = inlet_opcode(inlet);
	struct packet packet;

	if ((opcode != OP_SEND_ONLY && opcode != OP_WRITE_ONLY && opcode != OP_ACKNOWLEDGE) ||
	    !inlet_read_predicted(inlet, opcode, &packet))
		return false;
	check_payload(&packet);
	if (!route_is_predictable(bob->link, route) || !qp->service.reliable ||
	    qp->state != IBV_QPS_RTS || qp->transport->rules || !envelope ||
	    !predicted_accepts(qp, &envelope->flow) ||
	    !predicted_receive(qp, &packet, route_wire_size(route, &packet)))
		return false;
	inlet_pass_predicted(inlet, route, &packet, route_wire_size(route, &packet));
	check_against_general_reader(before, inlet, &packet);
	if (opcode != OP_ACKNOWLEDGE)
		predicted_defer_ack(qp);
	return true;
}

static void predict_all(struct end *target)
{
	struct inlet *inlet;

	while ((inlet = inbox_find_waiting(bob->link, NULL)) &&
	       receive_predicted(&target->qp, inlet))
		inlet_release(bob->link, inlet);
}

/* Finds the ring's head as its next producer would, whatever the last one left. */
static void take_over(void)
{
	frame_writer_init(&outlet->writer, outlet->writer.ring, outlet->writer.secret);
}

static void write_raw(const void *bytes, size_t size)
{
	struct frame_writer *writer = &outlet->writer;
	uint32_t offset = writer->head % FRAME_RING_SIZE;
	uint64_t stamp = writer->secret ^ writer->head;

	memcpy(writer->ring->bytes + offset + STAMP_SIZE, bytes,
	       min_u64(size, FRAME_RING_SIZE - offset - STAMP_SIZE));
	memcpy(writer->ring->bytes + offset, &stamp, STAMP_SIZE);
	take_over();
}

static void write_envelope(const struct end *target)
{
	struct envelope envelope = { .flow = target->peer->qp.path.flow };

	if (frame_writer_has_room(&outlet->writer, 0))
		frame_write(&outlet->writer, FRAME_ENVELOPE,
			    &(struct packet){ .length = sizeof(envelope) },
			    GATHER(&envelope, sizeof(envelope)));
}

static void inject_frame(struct end *target, struct input *input)
{
	static const char *const rules[] = { "ecn,direction=rx", "corrupt,direction=rx,count=4",
					     "duplicate,direction=rx,count=4",
					     "reorder,direction=rx,count=4" };
	unsigned int flags = take(input, 1);
	struct {
		struct packet packet;
		uint8_t rest[sizeof(struct envelope)];
	} frame;

	take_bytes(input, &frame, sizeof(frame));
	scene_aim(target, &frame.packet, flags);
	if (!(flags & RAW_KEYS))
		frame.packet.dest_qp = bob->qpn;
	if (flags & ADDS_RULE && !state->faults[MAX_FAULT_RULES - 1].id)
		impose_rule(rules[flags >> 6]);
	if (!(flags & NO_ENVELOPE))
		write_envelope(target);
	if (flags &
	    PREDICTS) /* an envelope needs the general way, which would take the frame too */
		receive_all(target);
	write_raw(&frame, sizeof(frame));
	if (flags & PREDICTS)
		predict_all(target);
	if (!(flags & LEFT_WAITING))
		receive_all(target);
	take_over();
}

void fuzz_one(struct input *input)
{
	scene_play(input, inject_frame);
	/* The next input finds no rule and no envelope, at the ring's start. */
	fault_table_clear(state);
	receive_all(NULL);
	assert(!bob->link->stage.held);
	take_over();
	write_raw(&(struct packet){ .frame_kind = FRAME_ENVELOPE | PAYLOAD_OFFSET / 4 },
		  HEADER_SIZE);
	receive_all(NULL);
	write_raw(&(struct packet){ .frame_kind = FRAME_WRAP }, HEADER_SIZE);
	receive_all(NULL);
	take_over();
	assert(outlet->writer.head % FRAME_RING_SIZE == 0);
}

static void seed_frame(unsigned int flags, struct packet packet)
{
	scene_seed_injection();
	seed_number(flags, 1);
	seed_bytes(&packet, sizeof(packet));
	seed_bytes(&(struct envelope){ 0 }, sizeof(struct envelope));
}

static void seed_opcode(uint8_t opcode, uint16_t span)
{
	uint32_t length = opcode_traits(opcode) & HAS_PAYLOAD ? span * KIB : 0;

	scene_seed_begin(opcode & SERVICE_MASK);
	if (opcode % 4 == 0) /* so that the frame lies at the ring's end */
		seed_frame(0, (struct packet){ .length = FRAME_RING_SIZE - 4 * KIB,
					       .frame_kind = FRAME_CAPTURED | PAYLOAD_OFFSET });
	seed_frame(opcode % 3 ? 0 : ADDS_RULE | (opcode << 6 & 0xff),
		   (struct packet){ .opcode = opcode,
				    .span = span,
				    .length = length,
				    .mtu = KIB,
				    .frame_kind = PAYLOAD_OFFSET,
				    .va = REGION_START,
				    .dma_length = length ? length : 8 });
	scene_seed_end(opcode % 7);
}

static void seed_predicted(uint8_t opcode, uint32_t length, uint8_t offset)
{
	bool is_ack = opcode == OP_ACKNOWLEDGE;

	scene_seed_begin(SERVICE_RC);
	seed_frame(PREDICTS, (struct packet){ .opcode = opcode,
					      .ack_request = !is_ack,
					      .span = 1,
					      .length = length,
					      .syndrome = is_ack ? AETH_ACK_UNLIMITED : 0,
					      .frame_kind = offset,
					      .va = REGION_START,
					      .dma_length = length });
	scene_seed_end(IBV_WR_SEND);
}

void fuzz_start(void)
{
	lanes_start();
	outlet = route_between(alice, bob)->outlet;
	for (unsigned int opcode = 0; opcode <= UINT8_MAX; opcode++) {
		if (opcode_operation(opcode) == OPERATION_RESERVED)
			continue;
		seed_opcode(opcode, 1);
		seed_opcode(opcode, 3);
	}
	seed_predicted(OP_ACKNOWLEDGE, 0, STAMP_SIZE + offsetof(struct packet, va));
	seed_predicted(OP_SEND_ONLY, 8, STAMP_SIZE + offsetof(struct packet, va));
	seed_predicted(OP_WRITE_ONLY, 8, STAMP_SIZE + offsetof(struct packet, swap_add));
	seed_predicted(OP_SEND_ONLY, KIB, LONG_PAYLOAD_OFFSET);
	seed_predicted(OP_WRITE_ONLY, KIB, LONG_PAYLOAD_OFFSET);
}
