/*
 * The invariant CRC, which covers a packet from its IP header on, except fields that routers
 * change.
 *
 * It covers the IPv4 identification too, which a UDP socket neither sets nor sees. A sender knows
 * it (the packet's position in its GSO batch); a receiver solves for it.
 */
#pragma once

#include "wire/packet.h"

/* What all packets of one flow and size have in common. */
struct icrc_prefix {
	uint32_t crc; /* of the masked IP and UDP headers, with identification 0 */
	uint32_t size;
	bool ipv4;
};

/* Remembers the costly constant that solving needs, for a few packet sizes. Starts zeroed. */
struct icrc_solver {
	struct {
		uint32_t size, inverse;
	} cache[16];
};

/* Recent prefixes: for a short packet, making one costs more than the rest. Starts zeroed. */
struct icrc_prefixes {
	struct {
		struct flow flow;
		struct icrc_prefix prefix;
	} cache[16];
};

/* `size` counts the UDP payload, ICRC included. To seal or check, it is 16, 20, 24 or so on. */
void icrc_prefix_init(struct icrc_prefix *prefix, const struct flow *flow, uint32_t size);
struct icrc_prefix icrc_prefix_for(struct icrc_prefixes *recent, const struct flow *flow,
				   uint32_t size);
/* Writes the last four bytes of the packet. `ip_id` must be below 256. */
void icrc_seal(const struct icrc_prefix *prefix, uint8_t ip_id, uint8_t *packet);
/* The same for a packet of a BTH, which is in place, and a full MTU, which this copies in. */
void icrc_fill_and_seal(const struct icrc_prefix *prefix, uint8_t ip_id, uint8_t *packet,
			const uint8_t *payload);
/*
 * Returns whether some identification makes the ICRC right, and stores it. Passing in the right
 * one saves the solving.
 */
bool icrc_check(struct icrc_solver *solver, const struct icrc_prefix *prefix, uint8_t *packet,
		uint16_t *ip_id);

/*
 * Kernel rxe takes the headers of a FLUSH for its payload, so its ICRC covers them a second time.
 * The first turns a sealed packet's ICRC into that one, and the second is icrc_check() for it.
 */
void icrc_reseal_as_rxe(uint8_t *flush, uint32_t size);
bool icrc_check_as_rxe(struct icrc_solver *solver, const struct icrc_prefix *prefix,
		       const uint8_t *flush, uint16_t *ip_id);
