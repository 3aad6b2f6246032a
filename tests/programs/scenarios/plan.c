#include "plan.h"

#include <sys/param.h>

#define LONGEST (100 << 10) /* over three frames */
/* Nothing repairs a loss on UC and UD, so a batch must fit the receiver's socket buffer. */
#define UNRELIABLE_PACKETS 64
#define GAP 24

enum choice {
	OPCODE,
	SIZE_CLASS,
	SIZE,
	INLINE,
	SIGNALED,
	PIECES,
	FIRST_CUT
};

/* UD has the first two, and UC the first four. */
static const enum ibv_wr_opcode opcodes[] = {
	IBV_WR_SEND,
	IBV_WR_SEND_WITH_IMM,
	IBV_WR_RDMA_WRITE,
	IBV_WR_RDMA_WRITE_WITH_IMM,
	IBV_WR_RDMA_READ,
	IBV_WR_ATOMIC_CMP_AND_SWP,
	IBV_WR_ATOMIC_FETCH_AND_ADD,
	IBV_WR_ATOMIC_WRITE,
	IBV_WR_SEND_WITH_INV,
};

static uint64_t choose(const struct message *message, enum choice choice, uint64_t count)
{
	return pattern_word(message->id, choice) % count;
}

static bool is_atomic(const struct message *message)
{
	return message->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
	       message->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ||
	       message->opcode == IBV_WR_ATOMIC_WRITE;
}

bool takes_receive(const struct message *message)
{
	return !is_atomic(message) && message->opcode != IBV_WR_RDMA_WRITE &&
	       message->opcode != IBV_WR_RDMA_READ;
}

static uint32_t choose_length(const struct message *message, uint32_t mtu)
{
	switch (choose(message, SIZE_CLASS, 8)) {
	case 0:
		return 0;
	case 1:
		return (1 + choose(message, SIZE, 8)) * mtu;
	case 2:
		return mtu - 1 + choose(message, SIZE, 3);
	case 3:
		return choose(message, SIZE, LONGEST);
	default:
		return 1 + choose(message, SIZE, ENDPOINT_MAX_INLINE);
	}
}

static struct message plan_message(enum ibv_qp_type type, bool pipelined, uint64_t id,
				   uint32_t longest)
{
	size_t kinds = type == IBV_QPT_RC ? ARRAY_SIZE(opcodes) : type == IBV_QPT_UC ? 4 : 2;
	struct message message = { .id = id };
	uint32_t length = choose_length(&message, adapter_mtu_bytes(the_adapter()));

	message.opcode = opcodes[choose(&message, OPCODE, kinds)];
	message.length = is_atomic(&message) ? sizeof(uint64_t) : MIN(length, longest);
	if (!is_atomic(&message) && message.opcode != IBV_WR_RDMA_READ &&
	    message.length <= ENDPOINT_MAX_INLINE && choose(&message, INLINE, 2))
		message.flags |= IBV_SEND_INLINE;
	if (!pipelined || choose(&message, SIGNALED, 2))
		message.flags |= IBV_SEND_SIGNALED;
	return message;
}

struct batch plan_batch(enum ibv_qp_type type, bool pipelined, uint64_t seed)
{
	uint32_t mtu = adapter_mtu_bytes(the_adapter());
	uint32_t packets = type == IBV_QPT_RC ? UINT16_MAX : UNRELIABLE_PACKETS;
	struct batch batch = { 0 };

	for (; batch.count < MAX_BATCH && packets; batch.count++) {
		struct message *message = &batch.messages[batch.count];

		*message = plan_message(type, pipelined, seed * 100 + batch.count,
					type == IBV_QPT_UD ? mtu : packets * mtu);
		message->offset = (size_t)batch.count * SLOT_BYTES;
		packets -= MAX(1, howmany(message->length, mtu));
	}
	return batch;
}

int plan_scatter(const struct message *message, const struct ibv_mr *mr, struct ibv_sge *sges,
		 int most)
{
	int count = is_atomic(message) ? 1 : 1 + choose(message, PIECES, most), used = 0;
	size_t offset = message->offset, left = message->length;

	for (; left; used++) {
		size_t length =
			used == count - 1 ? left : 1 + choose(message, FIRST_CUT + used, left);

		sges[used] = region_sge(mr, offset, length);
		offset += length + GAP;
		left -= length;
	}
	return used;
}
