#include "link/frame_ring.h"

#define LINE 64
#define WRITE_AHEAD (32 * LINE)
#define MAX_FRAME_OVERHEAD (3 * LINE)

enum {
	FLAG_KIND_MASK = 3,
	FLAG_IPV6 = 4,
	FLAG_PLACED = 8,
	FLAG_WRAP = 16
};

/*
 * Then come the addresses, the transport headers as the wire has them, and the payload. An IPv4
 * WRITE of eight bytes just fills one cache line.
 */
struct frame_header {
	uint64_t stamp;
	uint32_t length;
	uint16_t span;
	uint8_t flags, log2_mtu;
	uint8_t traffic_class, hop_limit, device, member;
	uint8_t addresses[];
};

static struct frame_header *header_at(struct frame_ring *ring, uint64_t position)
{
	return (struct frame_header *)&ring->bytes[position % FRAME_RING_SIZE];
}

static uint32_t bytes_to_end(uint64_t position)
{
	return FRAME_RING_SIZE - position % FRAME_RING_SIZE;
}

static uint32_t bth_offset(uint8_t flags)
{
	return offsetof(struct frame_header, addresses) + (flags & FLAG_IPV6 ? 2 * 16 + 4 : 2 * 4);
}

static bool has_headers(uint8_t flags)
{
	return (flags & FLAG_KIND_MASK) == FRAME_PACKETS;
}

/* A long payload starts on a line of its own, where it is copied faster. */
static uint32_t payload_offset(uint8_t flags, uint8_t opcode, uint32_t length)
{
	uint32_t offset = bth_offset(flags) + (has_headers(flags) ? packet_header_size(opcode) : 0);

	return length > 4 * LINE ? align_up(offset, LINE) : offset;
}

static uint64_t frame_size(uint8_t flags, uint8_t opcode, uint32_t length)
{
	return align_up((uint64_t)payload_offset(flags, opcode, length) +
				(flags & FLAG_PLACED ? 0 : length),
			LINE);
}

void frame_writer_init(struct frame_writer *writer, struct frame_ring *ring, uint64_t secret)
{
	uint64_t tail = load_acquire(&ring->tail);
	struct frame_reader reader = { ring, secret, tail & ~(uint64_t)(LINE - 1) };

	while (frame_waiting(&reader) && reader.tail - tail < FRAME_RING_SIZE) {
		const struct frame_header *header = header_at(ring, reader.tail);
		uint32_t left = bytes_to_end(reader.tail), bth = bth_offset(header->flags);

		if (header->flags & FLAG_WRAP || bth >= left)
			reader.tail += left;
		else
			reader.tail += min_u64(
				frame_size(header->flags, ((uint8_t *)header)[bth], header->length),
				left);
	}
	*writer = (struct frame_writer){ ring, secret, reader.tail, tail };
}

bool frame_writer_has_room(struct frame_writer *writer, uint32_t payload)
{
	uint32_t size = payload + MAX_FRAME_OVERHEAD, left = bytes_to_end(writer->head);
	uint64_t end;

	/* Wrapping wastes less than the frame's own size. */
	if (likely(writer->head + 2 * size - writer->known_tail <= FRAME_RING_SIZE))
		return true;
	end = writer->head + size + (left < size ? left : 0);
	writer->known_tail = load_acquire(&writer->ring->tail);
	return end - writer->known_tail <= FRAME_RING_SIZE;
}

static void publish(struct frame_writer *writer, struct frame_header *header, uint32_t size)
{
	store_release(&header->stamp, frame_stamp(writer->secret, writer->head));
	writer->head += size;
}

static void write_flow(struct frame_header *header, const struct flow *flow, uint8_t flags)
{
	header->traffic_class = flow->traffic_class;
	header->hop_limit = flow->hop_limit;
	if (flags & FLAG_IPV6) {
		memcpy(header->addresses, &flow->sgid, 16);
		memcpy(header->addresses + 16, &flow->dgid, 16);
		memcpy(header->addresses + 32, &flow->label, 4);
	} else {
		memcpy(header->addresses, flow->sgid.raw + 12, 4);
		memcpy(header->addresses + 4, flow->dgid.raw + 12, 4);
	}
}

int frame_write(struct frame_writer *writer, const struct envelope *envelope,
		const struct packet *packet, struct gather *payload)
{
	uint8_t flags = envelope->kind | (gid_is_ipv4(&envelope->flow->dgid) ? 0 : FLAG_IPV6) |
			(packet->placed ? FLAG_PLACED : 0);
	uint32_t size = frame_size(flags, packet->opcode, packet->length);
	struct frame_header *header = header_at(writer->ring, writer->head);
	uint8_t *bytes;

	if (unlikely(size > bytes_to_end(writer->head))) {
		header->flags = FLAG_WRAP;
		publish(writer, header, bytes_to_end(writer->head));
		header = header_at(writer->ring, writer->head);
	}
	bytes = (uint8_t *)header;
	if (!packet->placed &&
	    gather_read(payload, bytes + payload_offset(flags, packet->opcode, packet->length),
			packet->length))
		return -EFAULT;
	header->length = packet->length;
	header->span = packet->span;
	header->flags = flags;
	header->log2_mtu = log2_ceil(packet->mtu);
	header->device = envelope->device;
	header->member = envelope->member;
	write_flow(header, envelope->flow, flags);
	if (has_headers(flags))
		packet_encode_headers(packet, bytes + bth_offset(flags));
	publish(writer, header, size);
	/* The reader has had every line; taking one back now saves waiting for it later. */
	prefetch_for_writing(header_at(writer->ring, writer->head + WRITE_AHEAD));
	return 0;
}

static void read_flow(const struct frame_header *header, uint8_t flags, struct flow *flow)
{
	flow->traffic_class = header->traffic_class;
	flow->hop_limit = header->hop_limit;
	flow->label = flow->source_port = 0;
	if (flags & FLAG_IPV6) {
		memcpy(&flow->sgid, header->addresses, 16);
		memcpy(&flow->dgid, header->addresses + 16, 16);
		memcpy(&flow->label, header->addresses + 32, 4);
	} else {
		flow->sgid = gid_from_ipv4(header->addresses);
		flow->dgid = gid_from_ipv4(header->addresses + 4);
	}
}

static bool span_suits_length(const struct packet *packet)
{
	if (packet->span <= 1)
		return packet->span == 1 && packet->length <= MAX_MTU;
	return packet->mtu <= MAX_MTU && opcode_traits(packet->opcode) & HAS_PAYLOAD &&
	       !(opcode_traits(packet->opcode) & HAS_DETH) &&
	       packet->length > (packet->span - 1U) * packet->mtu &&
	       packet->length <= packet->span * packet->mtu;
}

static int parse(const struct frame_header *header, uint8_t flags, struct received_frame *frame)
{
	struct packet *packet = &frame->packet;
	const uint8_t *bytes = (const uint8_t *)header;
	uint32_t bth = bth_offset(flags), left = frame->size;
	uint64_t size;
	uint8_t opcode;

	if (unlikely(bth >= left))
		return -EBADMSG;
	opcode = load_relaxed(&bytes[bth]);
	packet->length = load_relaxed(&header->length);
	size = frame_size(flags, opcode, packet->length);
	if (unlikely(size > left))
		return -EBADMSG;
	frame->size = size;
	frame->envelope = (struct envelope){ flags & FLAG_KIND_MASK, header->device,
					     header->member % MAX_MEMBERS, &frame->flow };
	read_flow(header, flags, &frame->flow);
	packet->payload = bytes + payload_offset(flags, opcode, packet->length);
	packet->span = header->span;
	packet->mtu = 1U << header->log2_mtu % 32;
	packet->placed = flags & FLAG_PLACED;
	if (!has_headers(flags))
		return packet->placed ? -EBADMSG : 0;
	packet_decode_headers(opcode, bytes + bth, packet);
	if (packet->placed && packet->opcode != OP_WRITE_ONLY)
		return -EBADMSG;
	return span_suits_length(packet) ? 0 : -EBADMSG;
}

int frame_read(struct frame_reader *reader, struct received_frame *frame)
{
	while (frame_waiting(reader)) {
		const struct frame_header *header = header_at(reader->ring, reader->tail);
		uint8_t flags = header->flags;

		/* A short frame often has another right behind, as a reply has its ACK. */
		__builtin_prefetch(header_at(reader->ring, reader->tail + LINE));
		frame->size = bytes_to_end(reader->tail);
		if (likely(!(flags & FLAG_WRAP)))
			return parse(header, flags, frame);
		frame_release(reader, frame);
	}
	return -EAGAIN;
}

void frame_release(struct frame_reader *reader, const struct received_frame *frame)
{
	store_relaxed(&reader->tail, reader->tail + frame->size);
	store_release(&reader->ring->tail, reader->tail);
}
