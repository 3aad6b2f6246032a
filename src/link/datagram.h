/* One packet as a UDP payload: laying it out, damaging it, and checking it. */
#pragma once

#include "link/link.h"

#define NO_CORRUPTION UINT32_MAX /* any other value is random bits, which choose a bit to flip */

/* Lays out all but the ICRC. Returns -EFAULT if the payload cannot be read. */
int datagram_write(const struct packet *packet, struct gather *payload, uint8_t *out);
void datagram_corrupt(uint8_t *datagram, uint32_t size, uint32_t corruption);
/* Lays out, seals and perhaps corrupts a packet whose payload is in memory of ours. */
uint32_t datagram_make(const struct packet *packet, const struct flow *flow, uint32_t corruption,
		       uint8_t out[MAX_PACKET_SIZE]);
/* Decodes it into `transit`, which has its envelope. A damaged one is counted, and gives false. */
bool datagram_check(struct link *link, const struct icrc_prefix *prefix, uint8_t *bytes,
		    uint16_t *ip_id, struct transit *transit);
/* The same for one that came by itself. The packet's payload then lies in the stage's buffer. */
bool datagram_check_alone(struct link *link, const uint8_t *bytes, uint32_t size,
			  struct transit *transit);
