#include "wire/packet.h"

#include "wire/bytes.h"

enum {
	BTH_SOLICITED = 0x80,
	BTH_MIGRATED = 0x40,
	BTH_PAD_SHIFT = 4,
	BTH_VERSION_MASK = 0x0f,
	BTH_BECN = 0x40,
	BTH_ACK_REQUEST = 0x80,
};

static void encode_bth(const struct packet *packet, uint8_t *out)
{
	uint32_t flags = (packet->solicited ? BTH_SOLICITED : 0) | BTH_MIGRATED |
			 (-packet->length & 3) << BTH_PAD_SHIFT;
	uint32_t becn = packet->opcode == OP_CNP ? BTH_BECN : 0;
	uint32_t ack_request = packet->ack_request ? BTH_ACK_REQUEST : 0;

	put_be32(out, (uint32_t)packet->opcode << 24 | flags << 16 | packet->pkey);
	put_be32(out + 4, becn << 24 | (packet->dest_qp & QPN_MASK));
	put_be32(out + 8, ack_request << 24 | (packet->psn & PSN_MASK));
}

/* These two handle the headers that come before all others, and return their size. */
static NOINLINE size_t encode_leading_headers(const struct packet *packet, uint8_t *out)
{
	unsigned int traits = opcode_traits(packet->opcode);
	size_t size = traits & HAS_XRCETH ? 4 : 0;

	if (traits & HAS_XRCETH)
		put_be32(out, packet->srqn & SRQN_MASK);
	if (traits & HAS_FETH)
		put_be32(out + size, packet->immediate & (FETH_PLACEMENT_MASK | FETH_LEVEL_MASK));
	return traits & HAS_FETH ? size + 4 : size;
}

static NOINLINE size_t decode_leading_headers(const uint8_t *bytes, struct packet *packet)
{
	unsigned int traits = opcode_traits(packet->opcode);
	size_t size = traits & HAS_XRCETH ? 4 : 0;

	if (traits & HAS_XRCETH)
		packet->srqn = get_be32(bytes) & SRQN_MASK;
	if (traits & HAS_FETH)
		packet->immediate =
			get_be32(bytes + size) & (FETH_PLACEMENT_MASK | FETH_LEVEL_MASK);
	return traits & HAS_FETH ? size + 4 : size;
}

uint32_t packet_encode_headers(const struct packet *packet, uint8_t *out)
{
	unsigned int traits = opcode_traits(packet->opcode);
	uint32_t size = packet_header_size(packet->opcode);
	uint8_t *extension = out + BTH_SIZE;

	encode_bth(packet, out);
	if (unlikely(traits & (HAS_XRCETH | HAS_FETH)))
		extension += encode_leading_headers(packet, extension);
	if (traits & (HAS_RETH | HAS_ATOMIC_ETH)) {
		put_be64(extension, packet->va);
		put_be32(extension + 8, packet->rkey);
		if (traits & HAS_RETH) {
			put_be32(extension + 12, packet->dma_length);
		} else {
			put_be64(extension + 12, packet->swap_add);
			put_be64(extension + 20, packet->compare);
		}
	} else if (traits & HAS_AETH) {
		put_be32(extension, (uint32_t)packet->syndrome << 24 | (packet->msn & PSN_MASK));
		if (traits & HAS_ATOMIC_ACK_ETH)
			put_be64(extension + 4, packet->original);
	} else if (traits & HAS_DETH) {
		put_be32(extension, packet->qkey);
		put_be32(extension + 4, packet->src_qp & QPN_MASK);
	} else if (traits & HAS_CNP_PADDING) {
		memset(extension, 0, size - BTH_SIZE);
	}
	if (traits & (HAS_IMM | HAS_IETH))
		put_be32(out + size - 4, packet->immediate);
	return size;
}

void packet_decode_headers(uint8_t opcode, const uint8_t *bytes, struct packet *packet)
{
	unsigned int traits = opcode_traits(opcode);
	const uint8_t *extension = bytes + BTH_SIZE;

	packet->opcode = opcode;
	packet->solicited = !!(bytes[1] & BTH_SOLICITED);
	packet->pkey = get_be16(bytes + 2);
	packet->dest_qp = get_be32(bytes + 4) & QPN_MASK;
	packet->ack_request = !!(bytes[8] & BTH_ACK_REQUEST);
	packet->psn = get_be32(bytes + 8) & PSN_MASK;
	if (unlikely(traits & (HAS_XRCETH | HAS_FETH)))
		extension += decode_leading_headers(extension, packet);
	if (traits & (HAS_RETH | HAS_ATOMIC_ETH)) {
		packet->va = get_be64(extension);
		packet->rkey = get_be32(extension + 8);
		if (traits & HAS_RETH) {
			packet->dma_length = get_be32(extension + 12);
		} else {
			packet->swap_add = get_be64(extension + 12);
			packet->compare = get_be64(extension + 20);
		}
	} else if (traits & HAS_AETH) {
		packet->syndrome = extension[0];
		packet->msn = get_be32(extension) & PSN_MASK;
		if (traits & HAS_ATOMIC_ACK_ETH)
			packet->original = get_be64(extension + 4);
	} else if (traits & HAS_DETH) {
		packet->qkey = get_be32(extension);
		packet->src_qp = get_be32(extension + 4) & QPN_MASK;
	}
	if (traits & (HAS_IMM | HAS_IETH))
		packet->immediate = get_be32(bytes + packet_header_size(packet->opcode) - 4);
}

int packet_decode(const uint8_t *bytes, size_t size, struct packet *packet)
{
	uint32_t header_size, padding;

	if (size < BTH_SIZE + ICRC_SIZE || size > MAX_PACKET_SIZE || size % 4 ||
	    bytes[1] & BTH_VERSION_MASK)
		return -EBADMSG;
	header_size = packet_header_size(bytes[0]);
	padding = bytes[1] >> BTH_PAD_SHIFT & 3;
	if (size < header_size + padding + ICRC_SIZE)
		return -EBADMSG;
	packet_decode_headers(bytes[0], bytes, packet);
	packet->payload = bytes + header_size;
	packet->length = size - header_size - padding - ICRC_SIZE;
	packet->span = 1;
	packet->mtu = 0;
	packet->placed = false;
	return packet->length > MAX_MTU ? -EBADMSG : 0;
}

void packet_part(const struct packet *frame, uint32_t first, uint32_t end, struct packet *part)
{
	bool last = end == frame->span;
	uint32_t offset = first * frame->mtu;

	*part = *frame;
	part->opcode = opcode_of_part(frame->opcode, first == 0, last);
	part->solicited = frame->solicited && last;
	part->ack_request = frame->ack_request && last;
	part->psn = (frame->psn + first) & PSN_MASK;
	part->span = end - first;
	part->length = last ? frame->length - offset : part->span * frame->mtu;
	if (frame->payload)
		part->payload += offset;
}

void packet_slice(const struct packet *frame, uint32_t index, struct packet *packet)
{
	packet_part(frame, index, index + 1, packet);
}
