#include "objects/memlock.h"

#include <unistd.h>

#include "base/text.h"

#define ENTRY_SIZE 64 /* of a completion, and of a send request's header */

static uint64_t whole_pages(uint64_t bytes)
{
	return align_up(bytes, sysconf(_SC_PAGESIZE));
}

static uint64_t queue_size(uint64_t entries, uint64_t entry_size)
{
	return whole_pages(entry_size << log2_ceil(max_u64(entries, 1)));
}

uint64_t memlock_of_region(uint64_t address, uint64_t length)
{
	return length ? whole_pages(address % sysconf(_SC_PAGESIZE) + length) : 0;
}

uint64_t memlock_of_cq(uint32_t entries)
{
	return queue_size((uint64_t)entries + 1, ENTRY_SIZE);
}

uint64_t memlock_of_send_queue(const struct ibv_qp_cap *cap)
{
	uint64_t data = max_u64(cap->max_inline_data, cap->max_send_sge * sizeof(struct ibv_sge));

	return queue_size(cap->max_send_wr, align_up(ENTRY_SIZE + data, ENTRY_SIZE));
}

uint64_t memlock_of_receive_queue(uint32_t depth, uint32_t max_sge)
{
	return queue_size(depth, max_u64(max_sge, 1) * sizeof(struct ibv_sge));
}

int memlock_check(const struct process *process, const struct device *device,
		  enum resource resource, uint64_t bytes)
{
	uint64_t limit = adapter_limit(&device->adapter, LIMIT_MEMLOCK);
	char wanted[32], locked[32], most[32];

	if (limit == UNLIMITED || !bytes || (bytes <= limit && process->locked <= limit - bytes))
		return 0;
	return refuse(
		limit ? ENOMEM : EPERM,
		"%s: cannot lock %s for this %s: the process has locked %s of %s; raise --limit memlock, as one would `ulimit -l`",
		device->name, text_bytes(wanted, sizeof(wanted), (double)bytes),
		resource_names[resource],
		text_bytes(locked, sizeof(locked), (double)process->locked),
		text_bytes(most, sizeof(most), (double)limit));
}
