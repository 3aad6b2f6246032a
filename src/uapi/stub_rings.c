#include "uapi/stub_rings.h"

#include <sys/mman.h>

#include "base/fd.h"
#include "base/memory.h"

#define FILE_SIZE (1ULL << 48)
#define LOG2_CQ_ENTRY_SIZE 6 /* the first word of the provider's ring */

int stub_rings_open(struct stub_rings *rings)
{
	rings->size =
		max_u64(min_u64(FILE_SIZE, memory_file_limit()) & ~(MAP_GRANULE - 1), MAP_GRANULE);
	rings->fd = memory_file("uroce-rings", (off_t)rings->size);
	return rings->fd < 0 ? rings->fd : 0;
}

void stub_rings_close(struct stub_rings *rings)
{
	fd_release(&rings->fd);
}

/*
 * The kernel merges neighbouring mappings whose offsets follow on too, and only that keeps tens of
 * thousands of QPs under vm.max_map_count. So a ring's offset is the address that it will get,
 * which a trial mapping shows. If another thread takes that address first, there is one mapping
 * more.
 */
void stub_rings_place(const struct stub_rings *rings, struct mminfo *first, struct mminfo *second)
{
	struct mminfo *places[] = { first, second };
	size_t page = sysconf(_SC_PAGESIZE), count = second ? 2 : 1;
	long trials[2];

	for (size_t i = 0; i < count; i++) {
		trials[i] = raw_syscall(SYS_mmap, NULL, page, PROT_NONE,
					MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
		*places[i] = (struct mminfo){ .offset = trials[i] < 0 ? 0 : trials[i] % rings->size,
					      .size = page };
	}
	for (size_t i = 0; i < count; i++)
		if (trials[i] >= 0)
			raw_syscall(SYS_munmap, trials[i], page);
}

int stub_rings_place_cq(const struct stub_rings *rings, struct mminfo *ring)
{
	uint32_t log2_size = LOG2_CQ_ENTRY_SIZE;

	stub_rings_place(rings, ring, NULL);
	return raw_syscall(SYS_pwrite64, rings->fd, &log2_size, sizeof(log2_size), ring->offset) < 0
		       ? -ENOMEM
		       : 0;
}
