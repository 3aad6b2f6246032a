#include "calls/names.h"

#include "base/compat.h"
#include "base/text.h"

#define NAME(prefix, name) [prefix##name] = #name
#define LOOK_UP(names, value) ((value) < ARRAY_SIZE(names) && (names)[value] ? (names)[value] : "?")

const char *name_of_qp_type(unsigned int type)
{
	static const char *const names[] = { NAME(IBV_QPT_, RC),       NAME(IBV_QPT_, UC),
					     NAME(IBV_QPT_, UD),       NAME(IBV_QPT_, RAW_PACKET),
					     NAME(IBV_QPT_, XRC_SEND), NAME(IBV_QPT_, XRC_RECV) };

	return LOOK_UP(names, type);
}

const char *name_of_wr_opcode(unsigned int opcode)
{
	static const char *const names[] = {
		NAME(IBV_WR_, RDMA_WRITE),
		NAME(IBV_WR_, RDMA_WRITE_WITH_IMM),
		NAME(IBV_WR_, SEND),
		NAME(IBV_WR_, SEND_WITH_IMM),
		NAME(IBV_WR_, RDMA_READ),
		NAME(IBV_WR_, ATOMIC_CMP_AND_SWP),
		NAME(IBV_WR_, ATOMIC_FETCH_AND_ADD),
		NAME(IBV_WR_, LOCAL_INV),
		NAME(IBV_WR_, BIND_MW),
		NAME(IBV_WR_, SEND_WITH_INV),
		NAME(IBV_WR_, FLUSH),
		NAME(IBV_WR_, ATOMIC_WRITE),
	};

	return LOOK_UP(names, opcode);
}

const char *name_of_wc_opcode(unsigned int opcode)
{
	static const char *const names[] = {
		NAME(IBV_WC_, SEND),
		NAME(IBV_WC_, RDMA_WRITE),
		NAME(IBV_WC_, RDMA_READ),
		NAME(IBV_WC_, COMP_SWAP),
		NAME(IBV_WC_, FETCH_ADD),
		NAME(IBV_WC_, BIND_MW),
		NAME(IBV_WC_, LOCAL_INV),
		[IBV_WC_ATOMIC_WRITE - 1] = "FLUSH",
		NAME(IBV_WC_, ATOMIC_WRITE),
		NAME(IBV_WC_, RECV),
		NAME(IBV_WC_, RECV_RDMA_WITH_IMM),
	};

	return LOOK_UP(names, opcode);
}

/* `names` goes by bit. */
static void append_flags(char *text, size_t size, unsigned int flags, const char *const names[],
			 size_t count)
{
	const char *separator = "";

	for (size_t bit = 0; bit < count; bit++) {
		if (!(flags >> bit & 1))
			continue;
		text_append(text, size, "%s%s", separator, names[bit]);
		flags &= ~(1U << bit);
		separator = "|";
	}
	if (flags || !*separator)
		text_append(text, size, "%s%#x", separator, flags);
}

void append_send_flags(char *text, size_t size, unsigned int flags)
{
	static const char *const names[] = { "FENCE", "SIGNALED", "SOLICITED", "INLINE" };

	append_flags(text, size, flags, names, ARRAY_SIZE(names));
}

void append_access_flags(char *text, size_t size, unsigned int flags)
{
	static const char *const names[] = { "LOCAL_WRITE",   "REMOTE_WRITE", "REMOTE_READ",
					     "REMOTE_ATOMIC", "MW_BIND",      "ZERO_BASED",
					     "ON_DEMAND",     "HUGETLB" };

	append_flags(text, size, flags, names, ARRAY_SIZE(names));
}
