/* Addresses for tests, from the ranges kept for documentation. */
#pragma once

#include "wire/flow.h"

static inline union ibv_gid gid_of(const char *text)
{
	union ibv_gid gid = { 0 };

	gid_parse(text, &gid);
	return gid;
}

static inline struct flow sample_flow(bool ipv6)
{
	return (struct flow){ .sgid = gid_of(ipv6 ? "2001:db8::1" : "192.0.2.1"),
			      .dgid = gid_of(ipv6 ? "2001:db8::2" : "192.0.2.2"),
			      .label = ipv6 ? 0x12345 : 0,
			      .source_port = 0xc123,
			      .traffic_class = 0x6a,
			      .hop_limit = 63 };
}
