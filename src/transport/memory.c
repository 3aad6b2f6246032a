/* Access to the program's memory through its keys. */
#include <stdio.h>

#include "base/guard.h"
#include "transport/internal.h"

int memory_resolve(struct qp *qp, struct access *access, void **address)
{
	uint64_t resolved = 0;

	access->request.qpn = qp->qpn;
	access->verdict = key_resolve(qp->transport->keys, &access->request, &resolved);
	*address = u64_to_pointer(resolved);
	return access->verdict == KEY_OK ? 0 : -EACCES;
}

int memory_map_list(struct qp *qp, const struct sge_list *list, uint32_t offset, uint32_t length,
		    uint32_t rights, struct iovec *pieces, struct access *access)
{
	for (uint32_t i = 0; length && i < list->count; i++) {
		struct rxe_sge sge = list->sges[i];
		void *address;

		if (offset >= sge.length) {
			offset -= sge.length;
			continue;
		}
		access->request = (struct key_request){ .key = sge.lkey,
							.pd = list->pd,
							.access = rights,
							.iova = sge.addr,
							.length = sge.length };
		if (memory_resolve(qp, access, &address))
			return -EACCES;
		pieces->iov_base = (char *)address + offset;
		pieces->iov_len = min_u64(sge.length - offset, length);
		length -= pieces++->iov_len;
		offset = 0;
	}
	return length ? -EFAULT : 0;
}

int memory_scatter(struct qp *qp, const struct sge_list *list, uint32_t offset, const void *from,
		   uint32_t length, struct access *access)
{
	struct iovec pieces[MAX_SGE];
	int error =
		memory_map_list(qp, list, offset, length, IBV_ACCESS_LOCAL_WRITE, pieces, access);

	for (const struct iovec *piece = pieces; !error && length; piece++) {
		/* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): pieces cover length */
		error = memory_place(piece->iov_base, from, piece->iov_len);
		from = (const char *)from + piece->iov_len;
		length -= piece->iov_len;
	}
	return error;
}

struct placement {
	char *to;
	const char *from;
	uint32_t length;
};

static void run_placement(void *argument)
{
	const struct placement *placement = argument;
	uint32_t tail = placement->length >= 8 ? 8 : 1, body = placement->length - tail;

	if (body)
		memcpy(placement->to, placement->from, body);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	if (tail == 8)
		memcpy(placement->to + body, placement->from + body, 8);
	else
		placement->to[body] = placement->from[body];
}

int memory_place(void *to, const void *from, uint32_t length)
{
	return length ? guard_call(run_placement, &(struct placement){ to, from, length }) : 0;
}

struct atomic {
	uint64_t *target;
	const struct packet *packet;
	uint64_t original;
};

static void run_atomic(void *argument)
{
	struct atomic *atomic = argument;
	const struct packet *packet = atomic->packet;

	if (packet->opcode == OP_FETCH_ADD) {
		atomic->original = fetch_add(atomic->target, packet->swap_add);
	} else if (packet->opcode == OP_COMPARE_SWAP) {
		atomic->original = packet->compare;
		__atomic_compare_exchange_n(atomic->target, &atomic->original, packet->swap_add,
					    false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	} else {
		uint64_t value;

		memcpy(&value, packet->payload, sizeof(value));
		store_release(atomic->target, value);
	}
}

int memory_atomic(void *target, const struct packet *packet, uint64_t *original)
{
	struct atomic atomic = { target, packet, 0 };
	int error = guard_call(run_atomic, &atomic);

	*original = atomic.original;
	return error;
}

const char *memory_describe(struct qp *qp, const struct access *access, int error,
			    char text[CAUSE_SIZE])
{
	if (error == -EFAULT)
		return "on registered memory that is unmapped or protected";
	key_describe(qp->transport->keys, &access->request, access->verdict, text, CAUSE_SIZE);
	return text;
}
