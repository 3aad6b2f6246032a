#include "wire/flow.h"

#include "wire/bytes.h"

#define IPV4_DONT_FRAGMENT 0x4000

static void encode_ipv4(const struct flow *flow, uint32_t ip_payload, uint16_t id, uint8_t *out)
{
	uint32_t sum = 0;

	out[0] = 0x45;
	out[1] = flow->traffic_class;
	put_be16(out + 2, IPV4_HEADER_SIZE + ip_payload);
	put_be16(out + 4, id);
	put_be16(out + 6, IPV4_DONT_FRAGMENT);
	put_be32(out + 8, (uint32_t)flow->hop_limit << 24 | IPPROTO_UDP << 16);
	memcpy(out + 12, flow->sgid.raw + 12, 4);
	memcpy(out + 16, flow->dgid.raw + 12, 4);
	for (int i = 0; i < IPV4_HEADER_SIZE; i += 2)
		sum += get_be16(out + i);
	sum = (sum & 0xffff) + (sum >> 16);
	put_be16(out + 10, ~(sum + (sum >> 16)));
}

static void encode_ipv6(const struct flow *flow, uint32_t ip_payload, uint8_t *out)
{
	put_be32(out, 6U << 28 | flow->traffic_class << 20 | (flow->label & FLOW_LABEL_MASK));
	put_be16(out + 4, ip_payload);
	out[6] = IPPROTO_UDP;
	out[7] = flow->hop_limit;
	memcpy(out + 8, &flow->sgid, 16);
	memcpy(out + 24, &flow->dgid, 16);
}

uint32_t flow_encode(const struct flow *flow, uint32_t udp_payload, uint16_t ip_id, uint8_t *out)
{
	uint32_t size = flow_header_size(flow), udp_length = UDP_HEADER_SIZE + udp_payload;
	uint8_t *udp = out + size - UDP_HEADER_SIZE;

	if (gid_is_ipv4(&flow->dgid))
		encode_ipv4(flow, udp_length, ip_id, out);
	else
		encode_ipv6(flow, udp_length, out);
	put_be16(udp, flow->source_port);
	put_be16(udp + 2, ROCE_UDP_PORT);
	put_be32(udp + 4, udp_length << 16);
	return size;
}

void flow_encode_grh(const struct flow *flow, uint32_t udp_payload, uint8_t grh[GRH_SIZE])
{
	if (gid_is_ipv4(&flow->dgid)) {
		memset(grh, 0, GRH_SIZE - IPV4_HEADER_SIZE);
		encode_ipv4(flow, UDP_HEADER_SIZE + udp_payload, 0,
			    grh + GRH_SIZE - IPV4_HEADER_SIZE);
	} else {
		encode_ipv6(flow, UDP_HEADER_SIZE + udp_payload, grh);
	}
}

uint16_t flow_label_to_port(uint32_t label)
{
	return 0xc000 | ((label & 0x3fff) ^ (label & FLOW_LABEL_MASK) >> 14);
}

uint32_t flow_label_from_qpns(uint32_t a, uint32_t b)
{
	uint64_t product = (uint64_t)a * b;

	product ^= product >> 20;
	product ^= product >> 40;
	return product & FLOW_LABEL_MASK;
}

uint32_t flow_label_from_ports(uint16_t source, uint16_t destination)
{
	return (31U * source + destination) & FLOW_LABEL_MASK;
}

static uint32_t fold_address(const union ibv_gid *gid)
{
	uint32_t words[4];

	memcpy(words, gid, sizeof(words));
	return gid_is_ipv4(gid) ? words[3] : words[0] ^ words[1] ^ words[2] ^ words[3];
}

uint32_t flow_hash_layer34(const struct flow *flow)
{
	uint32_t hash = htobe32((uint32_t)flow->source_port << 16 | ROCE_UDP_PORT);

	hash ^= fold_address(&flow->sgid) ^ fold_address(&flow->dgid);
	hash ^= hash >> 16;
	hash ^= hash >> 8;
	return hash >> 1;
}
