#include "link/datagram.h"

#include "link/count.h"

int datagram_write(const struct packet *packet, struct gather *payload, uint8_t *out)
{
	uint8_t *body = out + packet_encode_headers(packet, out);

	/* Zeroes the padding. Any excess falls where the ICRC will be. */
	memset(body + packet->length, 0, 4);
	return gather_read(payload, body, packet->length);
}

void datagram_corrupt(uint8_t *datagram, uint32_t size, uint32_t corruption)
{
	uint32_t bit;

	if (likely(corruption == NO_CORRUPTION))
		return;
	bit = corruption % ((size - ICRC_SIZE - 1) * 8);
	/* The ICRC leaves out the BTH's fifth byte. */
	datagram[bit / 8 + (bit / 8 >= 4)] ^= 1 << bit % 8;
}

uint32_t datagram_make(const struct packet *packet, const struct flow *flow, uint32_t corruption,
		       uint8_t out[MAX_PACKET_SIZE])
{
	uint32_t size = packet_size(packet);
	struct icrc_prefix prefix;

	datagram_write(packet, GATHER(packet->payload, packet->length), out);
	icrc_prefix_init(&prefix, flow, size);
	icrc_seal(&prefix, 0, out);
	datagram_corrupt(out, size, corruption);
	return size;
}

bool datagram_check(struct link *link, const struct icrc_prefix *prefix, uint8_t *bytes,
		    uint16_t *ip_id, struct transit *transit)
{
	const struct envelope *envelope = transit->envelope;
	struct counters *counters = link_counters(link, envelope->device);
	uint32_t size = prefix->size;
	bool sized = size >= BTH_SIZE + ICRC_SIZE && size <= MAX_PACKET_SIZE && size % 4 == 0;
	bool sealed = sized && (icrc_check(&link->udp.solver, prefix, bytes, ip_id) ||
				(bytes[0] == OP_FLUSH &&
				 icrc_check_as_rxe(&link->udp.solver, prefix, bytes, ip_id)));

	if (likely(sealed && !packet_decode(bytes, size, &transit->packet)))
		return true;
	count_pair(counters->cells, COUNTER_RX_ROCE_ONLY_PKTS, 1,
		   size + flow_header_size(&envelope->flow));
	count(counters, COUNTER_RX_ROCE_ERRORS, 1);
	count(counters, COUNTER_RX_ICRC_ENCAPSULATED, sized && !sealed);
	return false;
}

bool datagram_check_alone(struct link *link, const uint8_t *bytes, uint32_t size,
			  struct transit *transit)
{
	struct icrc_prefix prefix;
	uint16_t ip_id = 0;

	memcpy(link->stage.datagram, bytes, min_u64(size, sizeof(link->stage.datagram)));
	icrc_prefix_init(&prefix, &transit->envelope->flow, size);
	return datagram_check(link, &prefix, link->stage.datagram, &ip_id, transit);
}
