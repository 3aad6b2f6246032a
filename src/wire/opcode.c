#include "wire/opcode.h"

#define SIZE_IF(traits, trait, size) ((traits) & (trait) ? (size) : 0)
#define EXTENSION_SIZE(t)                                                                      \
	(SIZE_IF(t, HAS_DETH, 8) + SIZE_IF(t, HAS_RETH, 16) + SIZE_IF(t, HAS_ATOMIC_ETH, 28) + \
	 SIZE_IF(t, HAS_AETH, 4) + SIZE_IF(t, HAS_ATOMIC_ACK_ETH, 8) +                         \
	 SIZE_IF(t, HAS_IMM | HAS_IETH, 4) + SIZE_IF(t, HAS_CNP_PADDING, 16) +                 \
	 SIZE_IF(t, HAS_XRCETH, 4) + SIZE_IF(t, HAS_FETH, 4))
#define ROW(opcode, operation, traits) \
	[opcode] = { traits, OPERATION_##operation, EXTENSION_SIZE(traits) }
/* These three give a row for RC and one for XRC; the last also one for UC. */
#define REQUEST(opcode, operation, traits) \
	ROW(opcode, operation, traits),    \
		ROW(SERVICE_XRC | (opcode), operation, HAS_XRCETH | (traits))
#define RESPONSE(opcode, operation, traits) \
	ROW(opcode, operation, traits), ROW(SERVICE_XRC | (opcode), operation, traits)
#define DATA(opcode, operation, traits)                     \
	REQUEST(opcode, operation, HAS_PAYLOAD | (traits)), \
		ROW(SERVICE_UC | (opcode), operation, HAS_PAYLOAD | (traits))

const struct opcode_info opcode_table[256] = {
	DATA(OP_SEND_FIRST, SEND, IS_FIRST),
	DATA(OP_SEND_MIDDLE, SEND, 0),
	DATA(OP_SEND_LAST, SEND, IS_LAST),
	DATA(OP_SEND_LAST_IMM, SEND, IS_LAST | HAS_IMM),
	DATA(OP_SEND_ONLY, SEND, IS_ONLY),
	DATA(OP_SEND_ONLY_IMM, SEND, IS_ONLY | HAS_IMM),
	DATA(OP_WRITE_FIRST, WRITE, IS_FIRST | HAS_RETH),
	DATA(OP_WRITE_MIDDLE, WRITE, 0),
	DATA(OP_WRITE_LAST, WRITE, IS_LAST),
	DATA(OP_WRITE_LAST_IMM, WRITE, IS_LAST | HAS_IMM),
	DATA(OP_WRITE_ONLY, WRITE, IS_ONLY | HAS_RETH),
	DATA(OP_WRITE_ONLY_IMM, WRITE, IS_ONLY | HAS_RETH | HAS_IMM),
	REQUEST(OP_READ_REQUEST, READ, IS_ONLY | HAS_RETH),
	RESPONSE(OP_READ_RESPONSE_FIRST, READ_RESPONSE, HAS_PAYLOAD | IS_FIRST | HAS_AETH),
	RESPONSE(OP_READ_RESPONSE_MIDDLE, READ_RESPONSE, HAS_PAYLOAD),
	RESPONSE(OP_READ_RESPONSE_LAST, READ_RESPONSE, HAS_PAYLOAD | IS_LAST | HAS_AETH),
	RESPONSE(OP_READ_RESPONSE_ONLY, READ_RESPONSE, HAS_PAYLOAD | IS_ONLY | HAS_AETH),
	RESPONSE(OP_ACKNOWLEDGE, ACK, IS_ONLY | HAS_AETH),
	RESPONSE(OP_ATOMIC_ACKNOWLEDGE, ATOMIC_ACK, IS_ONLY | HAS_AETH | HAS_ATOMIC_ACK_ETH),
	REQUEST(OP_COMPARE_SWAP, ATOMIC, IS_ONLY | HAS_ATOMIC_ETH),
	REQUEST(OP_FETCH_ADD, ATOMIC, IS_ONLY | HAS_ATOMIC_ETH),
	REQUEST(OP_SEND_LAST_INV, SEND, HAS_PAYLOAD | IS_LAST | HAS_IETH),
	REQUEST(OP_SEND_ONLY_INV, SEND, HAS_PAYLOAD | IS_ONLY | HAS_IETH),
	REQUEST(OP_FLUSH, FLUSH, IS_ONLY | HAS_FETH | HAS_RETH),
	REQUEST(OP_ATOMIC_WRITE, ATOMIC_WRITE, HAS_PAYLOAD | IS_ONLY | HAS_RETH),
	ROW(SERVICE_UD | OP_SEND_ONLY, SEND, HAS_PAYLOAD | IS_ONLY | HAS_DETH),
	ROW(SERVICE_UD | OP_SEND_ONLY_IMM, SEND, HAS_PAYLOAD | IS_ONLY | HAS_DETH | HAS_IMM),
	ROW(OP_CNP, CNP, IS_ONLY | HAS_CNP_PADDING),
};

uint8_t opcode_of_proper_part(uint8_t opcode, bool beginning, bool end)
{
	unsigned int traits = opcode_traits(opcode), service = opcode & SERVICE_MASK;
	enum operation operation = opcode_operation(opcode);
	unsigned int base = operation == OPERATION_SEND ? OP_SEND_FIRST : OP_WRITE_FIRST;
	bool first = beginning && traits & IS_FIRST, last = end && traits & IS_LAST;

	if (operation == OPERATION_READ_RESPONSE)
		return service | (first ? OP_READ_RESPONSE_FIRST
					: (last ? OP_READ_RESPONSE_LAST : OP_READ_RESPONSE_MIDDLE));
	if (!last)
		return service | (base + (first ? OP_SEND_FIRST : OP_SEND_MIDDLE));
	if (traits & HAS_IETH)
		return service | OP_SEND_LAST_INV;
	return service | (base + (traits & HAS_IMM ? OP_SEND_LAST_IMM : OP_SEND_LAST));
}
