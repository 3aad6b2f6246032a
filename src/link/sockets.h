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
 * Returns a socket that sends from the flow's source port, shared within the process. If that port
 * cannot be had, it changes the flow to the one that it got.
 */
int source_port_get(struct flow *flow);
void source_port_put(int *socket);
/* For a forked child, whose descriptors are gone. */
void source_ports_forget(void);
