/* InfiniBand transport headers, decoded. */
#pragma once

#include "wire/flow.h"
#include "wire/opcode.h"

#define BTH_SIZE 12
#define ICRC_SIZE 4
#define MAX_HEADER_SIZE (BTH_SIZE + 32)
#define MAX_MTU 4096
#define MAX_PACKET_SIZE (MAX_HEADER_SIZE + MAX_MTU + ICRC_SIZE)
#define PSN_MASK 0xffffff
#define QPN_MASK 0xffffff
#define SRQN_MASK 0xffffff
#define GSI_QPN 1
#define MULTICAST_QPN 0xffffff
#define DEFAULT_PKEY 0xffff

enum syndrome {
	AETH_ACK = 0x00,
	AETH_RNR_NAK = 0x20,
	AETH_NAK = 0x60,
	AETH_KIND_MASK = 0xe0,
	AETH_ACK_UNLIMITED = 0x1f, /* no end-to-end credits */
	AETH_NAK_SEQUENCE = AETH_NAK,
	AETH_NAK_INVALID_REQUEST,
	AETH_NAK_REMOTE_ACCESS,
	AETH_NAK_REMOTE_OPERATION,
};

/* The FETH of a FLUSH: how far the data must have come, and whether a range or a whole region. */
enum feth {
	FETH_GLOBAL = 1 << 0,
	FETH_PERSISTENT = 1 << 1,
	FETH_PLACEMENT_MASK = 0x0f,
	FETH_LEVEL_SHIFT = 4,
	FETH_WHOLE_REGION = 1 << FETH_LEVEL_SHIFT,
	FETH_LEVEL_MASK = 3 << FETH_LEVEL_SHIFT,
};

static inline bool feth_is_valid(uint32_t feth)
{
	return feth & FETH_PLACEMENT_MASK &&
	       !(feth & ~(FETH_GLOBAL | FETH_PERSISTENT | FETH_WHOLE_REGION));
}

/*
 * One packet, or a frame: `span` consecutive packets of one message, handled as a unit. A frame's
 * opcode says whether it holds the message's first packet and its last, as if the MTU were larger.
 *
 * Rings in shared memory carry this as it is, up to the last field that the opcode uses. So the
 * order matters, and the flags are bytes, which hold any value that a peer may write.
 */
struct packet {
	uint8_t opcode;
	uint8_t solicited, ack_request;
	uint8_t placed; /* a WRITE whose sender has checked it and copied its payload already */
	uint16_t span;
	uint16_t pkey;
	uint32_t dest_qp, psn;
	uint32_t length; /* of the payload, without padding */
	uint16_t mtu;	 /* of each packet but the last; matters only if span > 1 */
	uint8_t syndrome;
	uint8_t frame_kind; /* for the ring's own use */
	union {
		uint32_t msn;
		uint32_t srqn; /* in an XRC request */
	};
	uint32_t immediate; /* or the key to invalidate, or the FETH; host order */

	uint64_t va;
	uint32_t rkey, dma_length;

	union {
		struct {
			uint32_t qkey, src_qp;
		};
		uint64_t swap_add;
		uint64_t original; /* in an atomic's acknowledgement */
	};
	uint64_t compare;

	const uint8_t *payload; /* when received */
};

static inline uint32_t packet_header_size(uint8_t opcode)
{
	return BTH_SIZE + opcode_table[opcode].extension_size;
}

/* The bytes that a packet or frame takes from the BTH through the ICRC. */
static inline uint32_t packet_size(const struct packet *packet)
{
	uint32_t size = opcode_table[packet->opcode].extension_size + align_up(packet->length, 4) +
			packet->span * (BTH_SIZE + ICRC_SIZE);

	if (likely(packet->span == 1))
		return size;
	if (opcode_traits(packet->opcode) & HAS_XRCETH)
		return size + (packet->span - 1) * 4;
	/* Both the first and the last packet of a READ response have an AETH. */
	return opcode_base(packet->opcode) == OP_READ_RESPONSE_ONLY ? size + 4 : size;
}

/* The same from the IP header on, which is what the byte counters count. */
static inline uint32_t packet_wire_size(const struct packet *packet, const struct flow *flow)
{
	return packet_size(packet) + packet->span * flow_header_size(flow);
}

/* Writes the BTH and its extensions, and returns their size. */
uint32_t packet_encode_headers(const struct packet *packet, uint8_t *out);
/* Reads packet_header_size(opcode) bytes. Leaves the payload, its length and the span alone. */
void packet_decode_headers(uint8_t opcode, const uint8_t *bytes, struct packet *packet);
/* Decodes a UDP payload without checking its ICRC. Returns -EBADMSG if it is malformed. */
int packet_decode(const uint8_t *bytes, size_t size, struct packet *packet);
/* Picks the packets from `first` up to `end` out of a frame, or just one. */
void packet_part(const struct packet *frame, uint32_t first, uint32_t end, struct packet *part);
void packet_slice(const struct packet *frame, uint32_t index, struct packet *packet);

/* How far `a` lies after `b`, in a space that wraps at 24 bits. */
static inline int32_t psn_distance(uint32_t a, uint32_t b)
{
	return (int32_t)((a - b) << 8) >> 8;
}

static inline uint32_t mtu_to_bytes(enum ibv_mtu mtu)
{
	return 128U << mtu;
}
