#include "objects/prefetch.h"

#include "base/compat.h"
#include "base/fd.h"
#include "base/maps.h"
#include "objects/domains.h"

#define DESCRIPTION_SIZE 128

static int resolve(struct object *pd, bool writing, const struct ibv_sge *sge, struct iovec *range)
{
	static const int errors[] = { [KEY_UNKNOWN] = ENOENT,
				      [KEY_WRONG_DOMAIN] = EPERM,
				      [KEY_NO_PERMISSION] = EPERM,
				      [KEY_OUT_OF_RANGE] = EFAULT };
	struct key_table *keys = &pd->context->process->client.file->keys;
	const struct key_entry *entry = key_find(keys, sge->lkey);
	const char *device = pd->context->device->name;
	struct key_request request = { .key = sge->lkey,
				       .pd = pd_number(pd),
				       .access = writing ? IBV_ACCESS_LOCAL_WRITE : 0,
				       .iova = sge->addr,
				       .length = sge->length };
	char text[DESCRIPTION_SIZE];
	enum key_verdict verdict;
	uint64_t address = 0;

	if (entry && (entry->kind != KEY_MR || !(entry->access & IBV_ACCESS_ON_DEMAND)))
		return refuse(
			EINVAL,
			"%s: cannot prefetch with key 0x%x; register the memory with IBV_ACCESS_ON_DEMAND",
			device, sge->lkey);
	verdict = key_resolve(keys, &request, &address);
	*range = (struct iovec){ u64_to_pointer(address), sge->length };
	if (verdict == KEY_OK)
		return 0;
	key_describe(keys, &request, verdict, text, sizeof(text));
	return refuse(verdict < ARRAY_SIZE(errors) ? errors[verdict] : EINVAL,
		      "%s: cannot prefetch %s", device, text);
}

int prefetch_resolve(struct object *pd, enum ibv_advise_mr_advice advice,
		     const struct ibv_sge *sges, uint32_t count, struct iovec *ranges)
{
	int error = 0;

	for (uint32_t i = 0; i < count && !error; i++)
		error = resolve(pd, advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, &sges[i],
				&ranges[i]);
	return error;
}

static bool populate(uintptr_t start, size_t length, bool writing)
{
	long result = raw_syscall(SYS_madvise, start, length,
				  writing ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);

	if (result != -EINVAL)
		return !result;
	/* Linux before 5.14 has only this hint, which leaves anonymous pages to their first use. */
	raw_syscall(SYS_madvise, start, length, MADV_WILLNEED);
	return !maps_check_range(start, length, writing);
}

int prefetch_pages(struct context *context, enum ibv_advise_mr_advice advice,
		   const struct iovec *ranges, uint32_t count)
{
	size_t page = sysconf(_SC_PAGESIZE);

	/* That advice maps what is present for the adapter, and we use the process's mappings. */
	if (advice == IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
		return 0;
	for (const struct iovec *range = ranges; range < ranges + count; range++) {
		uintptr_t start = (uintptr_t)range->iov_base & ~(page - 1);
		size_t length = align_up((uintptr_t)range->iov_base + range->iov_len, page) - start;

		if (!range->iov_len)
			continue;
		if (!populate(start, length, advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE))
			return refuse(
				EFAULT,
				"%s: cannot prefetch %zu bytes at %p: some of the range is unmapped or protected",
				context->device->name, range->iov_len, range->iov_base);
		context_count(context, COUNTER_PAGE_PREFETCH, length / page);
	}
	return 0;
}
