/* RoCEv2 GIDs, which are IP addresses: IPv6 as it is, IPv4 as ::ffff:a.b.c.d. */
#pragma once

#include <arpa/inet.h>
#include <infiniband/verbs.h>

#include "base/util.h"

union ip_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct gid_text {
	char text[INET6_ADDRSTRLEN];
};

static inline bool gid_is_ipv4(const union ibv_gid *gid)
{
	return !gid->global.subnet_prefix && be64toh(gid->global.interface_id) >> 32 == 0xffff;
}

static inline bool gid_is_zero(const union ibv_gid *gid)
{
	return !gid->global.subnet_prefix && !gid->global.interface_id;
}

static inline bool gid_equal(const union ibv_gid *a, const union ibv_gid *b)
{
	return a->global.subnet_prefix == b->global.subnet_prefix &&
	       a->global.interface_id == b->global.interface_id;
}

static inline bool gid_is_multicast(const union ibv_gid *gid)
{
	return gid_is_ipv4(gid) ? gid->raw[12] >> 4 == 0xe : gid->raw[0] == 0xff;
}

static inline bool gid_is_loopback(const union ibv_gid *gid)
{
	if (gid_is_ipv4(gid))
		return gid->raw[12] == 127;
	return !gid->global.subnet_prefix && be64toh(gid->global.interface_id) == 1;
}

static inline bool gid_is_link_local(const union ibv_gid *gid)
{
	return gid->raw[0] == 0xfe && (gid->raw[1] & 0xc0) == 0x80;
}

static inline bool gid_is_wildcard(const union ibv_gid *gid)
{
	return gid_is_zero(gid) ||
	       (gid_is_ipv4(gid) && !(uint32_t)be64toh(gid->global.interface_id));
}

static inline union ibv_gid gid_from_ipv4(const void *address)
{
	uint32_t value;

	memcpy(&value, address, sizeof(value));
	return (union ibv_gid){ .global = { 0, htobe64(0xffffULL << 32 | be32toh(value)) } };
}

union ibv_gid gid_from_ip(int family, const void *address);
union ibv_gid gid_from_sockaddr(const union ip_address *address);
/* Returns the address's length. */
socklen_t gid_to_sockaddr(const union ibv_gid *gid, uint16_t port, union ip_address *address);
int gid_parse(const char *text, union ibv_gid *gid);
struct gid_text gid_format(const union ibv_gid *gid);

/* The port is in the same place for both families. */
static inline uint16_t sockaddr_port(const union ip_address *address)
{
	return be16toh(address->v4.sin_port);
}
