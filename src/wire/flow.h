/* The IP and UDP headers in front of a RoCEv2 packet. */
#pragma once

#include "wire/gid.h"

#define ROCE_UDP_PORT 4791
#define FLOW_LABEL_MASK 0xfffff
#define IPV4_HEADER_SIZE 20
#define IPV6_HEADER_SIZE 40
#define UDP_HEADER_SIZE 8
#define MAX_FLOW_HEADER_SIZE (IPV6_HEADER_SIZE + UDP_HEADER_SIZE)
#define GRH_SIZE 40
#define DEFAULT_HOP_LIMIT 64

enum ecn {
	ECN_CAPABLE = 2,
	ECN_CONGESTED = 3,
	ECN_MASK = 3
};

struct flow {
	union ibv_gid sgid, dgid;
	uint32_t label;
	uint16_t source_port;
	uint8_t traffic_class; /* DSCP and ECN */
	uint8_t hop_limit;
};

static inline uint32_t flow_header_size(const struct flow *flow)
{
	return (gid_is_ipv4(&flow->dgid) ? IPV4_HEADER_SIZE : IPV6_HEADER_SIZE) + UDP_HEADER_SIZE;
}

static inline bool flow_equal(const struct flow *a, const struct flow *b)
{
	return !memcmp((const char *)a, (const char *)b, sizeof(*a)); /* it has no padding */
}

static inline bool flow_congested(const struct flow *flow)
{
	return (flow->traffic_class & ECN_MASK) == ECN_CONGESTED;
}

/* Writes both headers, with a UDP checksum of zero, and returns their size. */
uint32_t flow_encode(const struct flow *flow, uint32_t udp_payload, uint16_t ip_id, uint8_t *out);
/* The 40 bytes that precede a datagram in a receive buffer. IPv4 takes the last 20. */
void flow_encode_grh(const struct flow *flow, uint32_t udp_payload, uint8_t grh[GRH_SIZE]);

/* These four give what Linux computes, so that both ends and any bond agree. */
uint16_t flow_label_to_port(uint32_t label);
uint32_t flow_label_from_qpns(uint32_t a, uint32_t b);
uint32_t flow_label_from_ports(uint16_t source, uint16_t destination);
uint32_t flow_hash_layer34(const struct flow *flow);
