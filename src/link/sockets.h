/* The UDP sockets behind the wire link. */
#pragma once

#include "wire/flow.h"

/* Whether to use segmentation and receive offloads; UROCE_UDP_OFFLOAD=0 says no. */
bool socket_offloads_allowed(void);
/* An unbound socket, set up to report all that a receiver must know. IPv6 serves IPv4 too. */
int socket_for_receiving(int family);
/* On every address. */
int socket_bind_port(int fd, bool ipv4, uint16_t port);
/* What the kernel lets the socket hold, its own overhead included. */
uint32_t socket_capacity(int fd);

/*
 * Linux neither sends nor receives an IPv6 group of scope 0 or 1, though adapters do. On the wire
 * such a group has an alias, with a wider scope and the flag that RFC 4291 reserves.
 */
static inline bool group_needs_alias(const union ibv_gid *gid)
{
	return gid->raw[0] == 0xff && (gid->raw[1] & 0xf) <= 1;
}

/* Turns a group into its alias, or back: ff01::/16 and ff82::/16, for example. */
static inline void group_toggle_alias(union ibv_gid *gid)
{
	gid->raw[1] ^= 0x83;
}

void group_warn_of_alias(const union ibv_gid *group);

/* Asks for the right to send with the flow's IPv6 label, until the socket closes. */
bool socket_lease_label(int fd, const struct flow *flow);

/*
 * Returns a socket that sends from the flow's source port, shared within the process. If that port
 * cannot be had, it changes the flow to the one that it got.
 */
int source_port_get(struct flow *flow);
void source_port_put(int *socket);
/* For a forked child, whose descriptors are gone. */
void source_ports_forget(void);
