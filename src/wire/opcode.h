/* BTH opcodes: a service in the top three bits, an operation in the low five. */
#pragma once

#include "base/util.h"

enum service {
	SERVICE_RC = 0x00,
	SERVICE_UC = 0x20,
	SERVICE_UD = 0x60,
	SERVICE_XRC = 0xa0,
	SERVICE_MASK = 0xe0
};

enum opcode {
	OP_SEND_FIRST,
	OP_SEND_MIDDLE,
	OP_SEND_LAST,
	OP_SEND_LAST_IMM,
	OP_SEND_ONLY,
	OP_SEND_ONLY_IMM,
	OP_WRITE_FIRST,
	OP_WRITE_MIDDLE,
	OP_WRITE_LAST,
	OP_WRITE_LAST_IMM,
	OP_WRITE_ONLY,
	OP_WRITE_ONLY_IMM,
	OP_READ_REQUEST,
	OP_READ_RESPONSE_FIRST,
	OP_READ_RESPONSE_MIDDLE,
	OP_READ_RESPONSE_LAST,
	OP_READ_RESPONSE_ONLY,
	OP_ACKNOWLEDGE,
	OP_ATOMIC_ACKNOWLEDGE,
	OP_COMPARE_SWAP,
	OP_FETCH_ADD,
	OP_SEND_LAST_INV = 0x16,
	OP_SEND_ONLY_INV,
	OP_FLUSH = 0x1c,
	OP_ATOMIC_WRITE,
	OP_CNP = 0x81,
};

enum operation {
	OPERATION_RESERVED,
	OPERATION_SEND,
	OPERATION_WRITE,
	OPERATION_READ,
	OPERATION_ATOMIC,
	OPERATION_ATOMIC_WRITE,
	OPERATION_FLUSH,
	/* Everything from here on answers a request. */
	OPERATION_READ_RESPONSE,
	OPERATION_ACK,
	OPERATION_ATOMIC_ACK,
	OPERATION_CNP,
};

enum opcode_trait {
	IS_FIRST = 1 << 0,
	IS_LAST = 1 << 1,
	IS_ONLY = IS_FIRST | IS_LAST,
	HAS_PAYLOAD = 1 << 2,
	HAS_DETH = 1 << 3,
	HAS_RETH = 1 << 4,
	HAS_ATOMIC_ETH = 1 << 5,
	HAS_AETH = 1 << 6,
	HAS_ATOMIC_ACK_ETH = 1 << 7,
	HAS_IMM = 1 << 8,
	HAS_IETH = 1 << 9,
	HAS_CNP_PADDING = 1 << 10,
	HAS_XRCETH = 1 << 11, /* on every packet of an XRC request */
	HAS_FETH = 1 << 12,
};

struct opcode_info {
	uint16_t traits;
	uint8_t operation;
	uint8_t extension_size; /* of the headers after the BTH */
};

extern const struct opcode_info opcode_table[256];

static inline unsigned int opcode_traits(uint8_t opcode)
{
	return opcode_table[opcode].traits;
}

static inline enum operation opcode_operation(uint8_t opcode)
{
	return opcode_table[opcode].operation;
}

/* The RC opcode that does the same. */
static inline uint8_t opcode_base(uint8_t opcode)
{
	return opcode & ~SERVICE_MASK;
}

static inline bool opcode_is_request(uint8_t opcode)
{
	return opcode_operation(opcode) < OPERATION_READ_RESPONSE;
}

uint8_t opcode_of_proper_part(uint8_t opcode, bool beginning, bool end);

/* The opcode for a part of what `opcode` stands for: its beginning, its end, both or neither. */
static inline uint8_t opcode_of_part(uint8_t opcode, bool beginning, bool end)
{
	return beginning && end ? opcode : opcode_of_proper_part(opcode, beginning, end);
}
