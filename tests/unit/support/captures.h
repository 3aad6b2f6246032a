/* The packets that Linux's rxe driver sent, from tests/captures. */
#pragma once

#include "wire/packet.h"

struct captured {
	const char *file;
	const uint8_t *ip_header;
	struct flow flow;
	uint16_t ip_id;
	uint32_t size;
	uint8_t bytes[MAX_PACKET_SIZE]; /* the UDP payload */
};

/* Visits the RoCE packets of the files whose names match, and returns how many there were. */
unsigned int captures_visit(const char *pattern, void (*visit)(struct captured *captured));
