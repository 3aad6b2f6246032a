#include "transport/memory.h"

#include "base/guard.h"
#include "transport/held.h"

/* What a null region reads as. No frame is longer. */
static char zeroes[128 * MAX_MTU];

int memory_resolve(struct qp *qp, struct key_request request, void **address, struct access *failed)
{
	enum key_verdict verdict;
	uint64_t resolved = 0;

	request.qpn = qp->qpn;
	verdict = key_resolve(qp->transport->keys, &request, &resolved);
	if (unlikely(verdict != KEY_OK)) {
		*failed = (struct access){ request, verdict };
		return -EACCES;
	}
	if (pins_any_displaced() && request.access & ~IBV_ACCESS_LOCAL_WRITE)
		pins_note_peer_access(request.key, request.iova, request.length);
	*address = u64_to_pointer(resolved);
	return 0;
}

/* The whole entry must lie in its region, however little of it is used. */
static int map_entry(struct qp *qp, const struct ibv_sge *sge, uint32_t pd, uint32_t rights,
		     void **address, struct access *failed)
{
	return memory_resolve(qp,
			      (struct key_request){ .key = sge->lkey,
						    .pd = pd,
						    .access = rights,
						    .iova = sge->addr,
						    .length = sge->length },
			      address, failed);
}

/* Gives each piece's key too. */
static NOINLINE int map_entries(struct qp *qp, struct sge_list list, uint32_t offset,
				uint32_t length, uint32_t rights, struct iovec *pieces,
				uint32_t *keys, struct access *failed)
{
	for (const struct ibv_sge *sge = list.sges; length && sge < list.sges + list.count; sge++) {
		void *address;

		if (offset >= sge->length) {
			offset -= sge->length;
			continue;
		}
		if (likely(!map_entry(qp, sge, list.pd, rights, &address, failed)))
			pieces->iov_base = (char *)address + offset;
		else if (failed->verdict == KEY_NO_MEMORY)
			pieces->iov_base = zeroes;
		else
			return -EACCES;
		*keys++ = sge->lkey;
		pieces->iov_len = min_u64(sge->length - offset, length);
		length -= pieces++->iov_len;
		offset = 0;
	}
	return length ? -EFAULT : 0;
}

static COLD int follow_pages(struct iovec *pieces, const uint32_t *keys, uint32_t length)
{
	struct iovec placed[MAX_SGE];
	size_t count = 0;

	for (const struct iovec *piece = pieces; length; length -= piece++->iov_len) {
		/* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): pieces cover length */
		int more = placement_map(*keys++, *piece, placed + count, MAX_SGE - count);

		if (more < 0)
			return more;
		count += more;
	}
	memcpy(pieces, placed, count * sizeof(*placed));
	return 0;
}

static NOINLINE int map_to_pieces(struct qp *qp, struct sge_list list, uint32_t offset,
				  uint32_t length, uint32_t rights, struct iovec *pieces,
				  struct access *failed)
{
	uint32_t keys[MAX_SGE];
	int error = map_entries(qp, list, offset, length, rights, pieces, keys, failed);

	return !error && pins_any_displaced() ? follow_pages(pieces, keys, length) : error;
}

static bool lies_in_first_entry(struct sge_list list, uint32_t offset, uint32_t length)
{
	return likely(length && list.count && (uint64_t)offset + length <= list.sges[0].length);
}

int memory_map_list(struct qp *qp, struct sge_list list, uint32_t offset, uint32_t length,
		    uint32_t rights, struct iovec *pieces, struct access *failed)
{
	void *address;

	if (!lies_in_first_entry(list, offset, length) || pins_any_displaced() ||
	    map_entry(qp, list.sges, list.pd, rights, &address, failed))
		return map_to_pieces(qp, list, offset, length, rights, pieces, failed);
	pieces[0] = (struct iovec){ (char *)address + offset, length };
	return 0;
}

int memory_store(struct qp *qp, uint32_t key, void *address, const void *from, uint32_t length)
{
	return unlikely(qp->held) ? held_store(qp, key, address, from, length)
				  : placement_store(key, address, from, length);
}

static NOINLINE int scatter_to_entries(struct qp *qp, struct sge_list list, uint32_t offset,
				       const char *from, uint32_t length, struct access *failed)
{
	struct iovec pieces[MAX_SGE];
	uint32_t keys[MAX_SGE];
	int error =
		map_entries(qp, list, offset, length, IBV_ACCESS_LOCAL_WRITE, pieces, keys, failed);

	for (uint32_t i = 0; pins_any_displaced() && !error && !offset && length && i < list.count;
	     i++)
		pins_note_peer_access(list.sges[i].lkey, list.sges[i].addr, list.sges[i].length);
	for (const struct iovec *piece = pieces; !error && length; piece++) {
		/* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): pieces cover length */
		if (piece->iov_base != zeroes)
			error = memory_store(qp, keys[piece - pieces], piece->iov_base, from,
					     piece->iov_len);
		from += piece->iov_len;
		length -= piece->iov_len;
	}
	return error;
}

int memory_scatter(struct qp *qp, struct sge_list list, uint32_t offset, const void *from,
		   uint32_t length, struct access *failed)
{
	void *address;

	if (!lies_in_first_entry(list, offset, length) || pins_any_displaced() ||
	    map_entry(qp, list.sges, list.pd, IBV_ACCESS_LOCAL_WRITE, &address, failed))
		return scatter_to_entries(qp, list, offset, from, length, failed);
	return memory_store(qp, list.sges->lkey, (char *)address + offset, from, length);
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

	if (opcode_base(packet->opcode) == OP_FETCH_ADD) {
		atomic->original = fetch_add(atomic->target, packet->swap_add);
	} else if (opcode_base(packet->opcode) == OP_COMPARE_SWAP) {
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
	int error;

	if (pins_any_displaced() &&
	    !pins_locate(packet->rkey, target, sizeof(uint64_t), (void **)&atomic.target))
		return -EFAULT;
	error = guard_call(run_atomic, &atomic);
	*original = atomic.original;
	return error;
}

const char *memory_describe(struct qp *qp, const struct access *failed, int error,
			    char text[CAUSE_SIZE])
{
	if (error == -EFAULT)
		return "on registered memory that is unmapped or protected";
	key_describe(qp->transport->keys, &failed->request, failed->verdict, text, CAUSE_SIZE);
	return text;
}
