/*
 * A frame is a stamp, as much of `struct packet` as its opcode uses, and the payload. A WRITE of
 * eight bytes or a SEND of 24 just fills one cache line.
 */
#include "link/frame_ring.h"

#include "base/assert.h"
#include "base/guard.h"

#define LINE 64
#define WRITE_AHEAD (32 * LINE)
#define MAX_FRAME_OVERHEAD (6 * LINE) /* its header and padding, and an envelope's frame */

#define STAMP_SIZE sizeof(uint64_t)
#define SHORT_HEADER (STAMP_SIZE + offsetof(struct packet, va))
#define RETH_HEADER (STAMP_SIZE + offsetof(struct packet, swap_add))
#define FULL_HEADER (STAMP_SIZE + offsetof(struct packet, payload))
#define NEEDS_FULL_HEADER (HAS_DETH | HAS_ATOMIC_ETH | HAS_ATOMIC_ACK_ETH)

/* The packet's frame_kind holds the kind, and above it the payload's offset, a multiple of 8. */
#define KIND_MASK 7

_Static_assert(RETH_HEADER + 8 == LINE, "a WRITE of eight bytes takes one line");

static uint8_t *frame_at(struct frame_ring *ring, uint64_t position)
{
	return &ring->bytes[position % FRAME_RING_SIZE];
}

static uint32_t bytes_to_end(uint64_t position)
{
	return FRAME_RING_SIZE - position % FRAME_RING_SIZE;
}

static uint32_t payload_offset(const struct packet *packet)
{
	unsigned int traits = opcode_traits(packet->opcode);
	uint32_t offset = traits & HAS_RETH ? RETH_HEADER : SHORT_HEADER;

	if (unlikely(traits & NEEDS_FULL_HEADER))
		offset = FULL_HEADER;
	/* A long payload starts on a line of its own, where it is copied faster. */
	return unlikely(packet->length > 4 * LINE) ? align_up(offset, LINE) : offset;
}

static uint64_t frame_size(const struct packet *packet, uint32_t offset)
{
	return align_up((uint64_t)offset + (unlikely(packet->placed) ? 0 : packet->length), LINE);
}

static void move_to(struct frame_reader *reader, uint64_t tail)
{
	reader->tail = tail;
	store_relaxed(&reader->frame, frame_at(reader->ring, tail));
	store_relaxed(&reader->stamp, reader->secret ^ tail);
}

void frame_reader_init(struct frame_reader *reader, struct frame_ring *ring, uint64_t secret)
{
	/* With its low bit set, no stamp is zero, which fresh memory is. */
	*reader = (struct frame_reader){ .ring = ring, .secret = secret | 1 };
	move_to(reader, load_acquire(&ring->tail) & -LINE);
}

bool frame_waiting(const struct frame_reader *reader)
{
	return load_acquire((const uint64_t *)load_relaxed(&reader->frame)) ==
	       load_relaxed(&reader->stamp);
}

static bool span_suits_length(const struct packet *packet)
{
	if (likely(packet->span == 1))
		return packet->length <= MAX_MTU;
	return packet->span && packet->mtu <= MAX_MTU &&
	       (opcode_traits(packet->opcode) & (HAS_PAYLOAD | HAS_DETH)) == HAS_PAYLOAD &&
	       packet->length > (packet->span - 1U) * packet->mtu &&
	       packet->length <= (uint32_t)packet->span * packet->mtu;
}

static bool is_well_formed(const struct packet *packet, enum frame_kind kind)
{
	if (unlikely(kind != FRAME_PACKETS))
		return kind < FRAME_WRAP && !packet->placed;
	return span_suits_length(packet) &&
	       (likely(!packet->placed) || packet->opcode == OP_WRITE_ONLY);
}

/* Works on a copy of the header, since the producer could change the ring under our checks. */
static int parse(const struct frame_reader *reader, struct packet *packet, uint32_t *size)
{
	const uint8_t *frame = reader->frame;
	uint32_t offset, kind;
	uint64_t whole;

	memcpy(packet, frame + STAMP_SIZE, RETH_HEADER - STAMP_SIZE);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	kind = packet->frame_kind & KIND_MASK;
	offset = packet->frame_kind - kind;
	whole = frame_size(packet, offset);
	if (unlikely(!whole || whole > bytes_to_end(reader->tail))) { /* a wrap has size 0 */
		*size = bytes_to_end(reader->tail);
		return kind == FRAME_WRAP ? FRAME_WRAP : -EBADMSG;
	}
	*size = whole;
	if (unlikely(offset >= FULL_HEADER))
		memcpy(&packet->swap_add, frame + RETH_HEADER, FULL_HEADER - RETH_HEADER);
	packet->payload = frame + offset;
	return likely(is_well_formed(packet, kind)) ? (int)kind : -EBADMSG;
}

int frame_read(struct frame_reader *reader, struct packet *packet, uint32_t *size)
{
	while (frame_waiting(reader)) {
		int kind;

		/* A short frame often has another right behind, as a reply has its ACK. */
		__builtin_prefetch(reader->frame + LINE);
		kind = parse(reader, packet, size);
		if (likely(kind != FRAME_WRAP))
			return kind;
		frame_release(reader, *size);
	}
	return -EAGAIN;
}

void frame_release(struct frame_reader *reader, uint32_t size)
{
	move_to(reader, reader->tail + size);
	frame_release_passed(reader);
}

void frame_release_passed(struct frame_reader *reader)
{
	store_release(&reader->ring->tail, reader->tail);
}

void frame_writer_init(struct frame_writer *writer, struct frame_ring *ring, uint64_t secret)
{
	struct frame_reader reader;
	struct packet packet;
	uint64_t tail;
	uint32_t size;

	frame_reader_init(&reader, ring, secret);
	for (tail = reader.tail; frame_waiting(&reader) && reader.tail - tail < FRAME_RING_SIZE;
	     move_to(&reader, reader.tail + size))
		parse(&reader, &packet, &size);
	*writer = (struct frame_writer){ ring, reader.secret, reader.tail, tail, 0 };
}

bool frame_writer_has_room(struct frame_writer *writer, uint32_t payload)
{
	uint32_t size = payload + MAX_FRAME_OVERHEAD, left;

	/* Wrapping wastes less than the frame's own size. */
	if (likely(writer->head - writer->known_tail <= FRAME_RING_SIZE - 2 * size))
		return true;
	left = bytes_to_end(writer->head);
	writer->known_tail = load_acquire(&writer->ring->tail);
	return writer->head + size + (left < size ? left : 0) - writer->known_tail <=
	       FRAME_RING_SIZE;
}

static void publish(struct frame_writer *writer, uint8_t *frame, uint32_t size)
{
	uint64_t head = writer->head;

	store_release((uint64_t *)frame, writer->secret ^ head);
	writer->head = head + size;
}

static COLD void wrap(struct frame_writer *writer)
{
	uint8_t *frame = frame_at(writer->ring, writer->head);

	memcpy(frame + STAMP_SIZE, &(struct packet){ .frame_kind = FRAME_WRAP },
	       RETH_HEADER - STAMP_SIZE);
	publish(writer, frame, bytes_to_end(writer->head));
}

int frame_write(struct frame_writer *writer, enum frame_kind kind, const struct packet *packet,
		struct gather *payload)
{
	uint32_t offset = payload_offset(packet), size = frame_size(packet, offset);
	uint8_t *frame;

	if (unlikely(size > bytes_to_end(writer->head)))
		wrap(writer);
	ASSERT(writer->head + size - writer->known_tail <= FRAME_RING_SIZE);
	frame = frame_at(writer->ring, writer->head);
	memcpy(frame + STAMP_SIZE, packet, RETH_HEADER - STAMP_SIZE);
	frame[STAMP_SIZE + offsetof(struct packet, frame_kind)] = offset | kind;
	if (unlikely(offset >= FULL_HEADER))
		memcpy(frame + RETH_HEADER, &packet->swap_add, FULL_HEADER - RETH_HEADER);
	if (likely(!packet->placed) && gather_read(payload, frame + offset, packet->length))
		return -EFAULT;
	publish(writer, frame, size);
	/* The reader has had every line; taking one back now saves waiting for it later. */
	prefetch_for_writing(frame_at(writer->ring, writer->head + WRITE_AHEAD));
	return 0;
}

bool frame_writer_make_ready(struct frame_writer *writer)
{
	const uint32_t one_packet = MAX_MTU + MAX_FRAME_OVERHEAD;
	/* Stop where the general way does, or its senders would never find their room. */
	const uint32_t reserve = MAX_FRAME_PAYLOAD + 2 * one_packet;

	/* A wrap may waste one more packet's worth. */
	if (!frame_writer_has_room(writer, reserve + one_packet))
		return false;
	if (bytes_to_end(writer->head) <= one_packet)
		wrap(writer);
	writer->ready_until = min_u64(writer->head + bytes_to_end(writer->head) - one_packet,
				      writer->known_tail + FRAME_RING_SIZE - reserve);
	return frame_writer_is_ready(writer);
}

/* The packet's first eight bytes, which hold all that is predicted of it. */
static uint64_t predicted_word(uint8_t opcode)
{
	struct packet packet = { .opcode = opcode,
				 .ack_request = opcode != OP_ACKNOWLEDGE,
				 .span = 1,
				 .pkey = DEFAULT_PKEY };
	uint64_t word;

	_Static_assert(offsetof(struct packet, dest_qp) == sizeof(word),
		       "the word ends with the P_Key");
	memcpy(&word, &packet, sizeof(word));
	return word;
}

static const struct packet *waiting_header(const struct frame_reader *reader)
{
	return (const struct packet *)(reader->frame + STAMP_SIZE);
}

int frame_write_predicted(struct frame_writer *writer, const struct packet *packet)
{
	uint32_t offset = payload_offset(packet);
	uint64_t word = predicted_word(packet->opcode);
	uint8_t *frame = frame_at(writer->ring, writer->head);
	struct packet *header = (struct packet *)(frame + STAMP_SIZE);

	memcpy(header, &word, sizeof(word));
	header->dest_qp = packet->dest_qp;
	header->psn = packet->psn;
	header->length = packet->length;
	header->syndrome = packet->syndrome;
	header->frame_kind = offset | FRAME_PACKETS;
	if (packet->opcode == OP_ACKNOWLEDGE)
		header->msn = packet->msn;
	if (packet->opcode == OP_WRITE_ONLY) {
		header->va = packet->va;
		header->rkey = packet->rkey;
		header->dma_length = packet->dma_length;
	}
	if (packet->opcode != OP_ACKNOWLEDGE &&
	    guard_copy(frame + offset, packet->payload, packet->length))
		return -EFAULT;
	publish(writer, frame, frame_size(packet, offset));
	prefetch_for_writing(frame + WRITE_AHEAD);
	return 0;
}

uint8_t frame_opcode(const struct frame_reader *reader)
{
	return load_relaxed(&waiting_header(reader)->opcode);
}

/* Reads each field once, since the producer could change the ring under our checks. */
bool frame_read_predicted(const struct frame_reader *reader, uint8_t opcode, struct packet *packet)
{
	const struct packet *header = waiting_header(reader);
	uint32_t offset;

	if (load_relaxed((const uint64_t *)header) != predicted_word(opcode))
		return false;
	*packet = (struct packet){ .opcode = opcode,
				   .span = 1,
				   .dest_qp = load_relaxed(&header->dest_qp),
				   .psn = load_relaxed(&header->psn) };
	if (opcode == OP_ACKNOWLEDGE)
		return !header->length && header->syndrome == AETH_ACK_UNLIMITED &&
		       header->frame_kind == SHORT_HEADER;
	/* A short frame often has another right behind, as a reply has its ACK. */
	__builtin_prefetch((const char *)header + LINE);
	packet->length = load_relaxed(&header->length);
	if (opcode == OP_WRITE_ONLY) {
		packet->va = load_relaxed(&header->va);
		packet->rkey = load_relaxed(&header->rkey);
		packet->dma_length = load_relaxed(&header->dma_length);
	}
	offset = payload_offset(packet);
	packet->payload = reader->frame + offset;
	return header->frame_kind == offset &&
	       frame_size(packet, offset) <= bytes_to_end(reader->tail);
}

void frame_pass_predicted(struct frame_reader *reader, const struct packet *packet)
{
	move_to(reader, reader->tail + frame_size(packet, payload_offset(packet)));
}
