/*
 * What another process may write in its ring, from inbox_next() through the stage to the QPs'
 * memory. Only each frame's stamp is put right.
 */
#include "link/lanes.h"
#include "link/outlet.h"
#include "scene.h"

#define STAMP_SIZE sizeof(uint64_t)
#define HEADER_SIZE offsetof(struct packet, payload)
#define PAYLOAD_OFFSET 128 /* in the seeds */

enum {
	NO_ENVELOPE = FIRST_FREE_FLAG,
	LEFT_WAITING = 2 * FIRST_FREE_FLAG,
	ADDS_RULE = 4 * FIRST_FREE_FLAG
};

static struct outlet *outlet;

static void deliver(struct end *target, const struct transit *transit)
{
	const uint8_t *ring = inbox_ring(bob->link, alice->number)->bytes;
	const struct packet *packet = &transit->packet;
	uint64_t offset = (uintptr_t)packet->payload - (uintptr_t)ring;

	/* ASan does not know where a ring ends. */
	if (!packet->placed && offset < FRAME_RING_STRIDE)
		assert(offset + packet->length <= FRAME_RING_SIZE);
	assert(transit->envelope->device < state->device_count);
	assert(transit->envelope->member < MAX_MEMBERS);
	if (target)
		qp_receive(&target->qp, packet, &transit->envelope->flow, transit->wire_size);
}

static void deliver_staged(struct end *target)
{
	struct transit transit;

	while (link_next_staged(bob->link, &transit))
		deliver(target, &transit);
}

static void receive_all(struct end *target)
{
	struct link *link = refreshed(bob);
	struct transit transit = { 0 };
	struct inbox_pass pass;

	while (inbox_waiting(link)) {
		for (inbox_begin(link, &pass); inbox_next(link, &pass, &transit);) {
			if (link_admit(link, &transit))
				deliver(target, &transit);
			else
				deliver_staged(target);
		}
	}
	link_time += MILLISECOND;
	stage_expire(link);
	deliver_staged(target);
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
	write_raw(&frame, sizeof(frame));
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
}
