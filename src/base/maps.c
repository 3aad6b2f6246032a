#include "base/maps.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/compat.h"
#include "base/fd.h"

#define QUICK_CHECK_SIZE (64 * KIB)

/* Linux 6.11's PROCMAP_QUERY. */
struct mapping_query {
	uint64_t size, flags, address;
	uint64_t start, end, permissions;
	uint64_t page_size, offset, inode;
	uint32_t major, minor;
	uint64_t rest[3]; /* zero: no name and no build id */
};

#define QUERY_MAPPING _IOWR('f', 17, struct mapping_query)
#define QUERY_READABLE 1
#define QUERY_WRITABLE 2
#define QUERY_SHARED 8
#define QUERY_OR_NEXT 16

/* Whole pages. */
struct range {
	uintptr_t start, end;
	bool writable;
};

static int open_list(void)
{
	return (int)raw_syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps",
				O_RDONLY | O_CLOEXEC);
}

static struct mapping parse_line(char *line)
{
	struct mapping mapping;
	unsigned int major;
	const char *name;

	mapping.start = strtoul(line, &line, 16);
	mapping.end = strtoul(line + 1, &line, 16);
	mapping.readable = line[1] == 'r';
	mapping.writable = line[2] == 'w';
	mapping.backing.shared = line[4] == 's';
	mapping.backing.origin = mapping.start - strtoul(line + 5, &line, 16);
	major = strtoul(line, &line, 16);
	mapping.backing.device = makedev(major, strtoul(line + 1, &line, 16));
	mapping.backing.inode = strtoul(line, &line, 10);
	name = strchr(line, '/');
	mapping.name = name ? name : "";
	return mapping;
}

int maps_visit(bool (*visit)(const struct mapping *mapping, void *context), void *context)
{
	int fd = open_list();
	char chunk[4096], line[160] = "";
	size_t length = 0;
	bool more = true;
	ssize_t got;

	if (fd < 0)
		return fd;
	while (more && (got = raw_read(fd, chunk, sizeof(chunk))) > 0) {
		for (ssize_t i = 0; more && i < got; i++) {
			struct mapping mapping;

			if (chunk[i] != '\n') {
				line[length] = chunk[i];
				length += length + 1 < sizeof(line);
				continue;
			}
			line[length] = '\0';
			length = 0;
			mapping = parse_line(line);
			more = visit(&mapping, context);
		}
	}
	raw_close(fd);
	return 0;
}

static int find_by_query(uintptr_t address, struct mapping *mapping)
{
	struct mapping_query query = { sizeof(query), QUERY_OR_NEXT, .address = address };
	int fd = open_list(), error;

	if (fd < 0)
		return fd;
	error = (int)raw_syscall(SYS_ioctl, fd, QUERY_MAPPING, &query);
	raw_close(fd);
	if (!error)
		*mapping =
			(struct mapping){ .start = query.start,
					  .end = query.end,
					  .readable = query.permissions & QUERY_READABLE,
					  .writable = query.permissions & QUERY_WRITABLE,
					  .name = "",
					  .backing = { query.permissions & QUERY_SHARED,
						       makedev(query.major, query.minor),
						       query.inode, query.start - query.offset } };
	return error;
}

struct list_search {
	uintptr_t address;
	struct mapping last;
};

static bool ends_below(const struct mapping *mapping, void *context)
{
	struct list_search *search = context;

	search->last = *mapping;
	return mapping->end <= search->address;
}

int maps_find(uintptr_t address, struct mapping *mapping)
{
	struct list_search search = { .address = address };
	int error = find_by_query(address, mapping);

	if (!error || error == -ENOENT || (error = maps_visit(ends_below, &search)))
		return error;
	if (search.last.end <= address)
		return -ENOENT;
	*mapping = search.last;
	mapping->name = "";
	return 0;
}

static size_t page_size(void)
{
	return sysconf(_SC_PAGESIZE);
}

static bool is_mapped(struct range range)
{
	return !raw_syscall(SYS_msync, range.start, range.end - range.start, MS_ASYNC);
}

/* It came with Linux 5.14. QEMU's emulation agrees to any advice, and does nothing. */
static bool can_populate(void)
{
	static int answer;

	if (!load_relaxed(&answer)) {
		bool works = !raw_syscall(SYS_madvise, 0L, 0L, MADV_POPULATE_READ) &&
			     raw_syscall(SYS_madvise, 0L, 0L, -1);

		store_relaxed(&answer, works ? 1 : -1);
	}
	return load_relaxed(&answer) > 0;
}

static bool populate(uintptr_t start, size_t length, bool writable)
{
	return !raw_syscall(SYS_madvise, start, length,
			    writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
}

/* Asks the kernel for each mapping in the range. Returns -ENOTTY if it cannot answer. */
static int check_by_query(struct range range)
{
	static bool unsupported;
	int fd = load_relaxed(&unsupported) ? -ENOTTY : open_list();
	int error = 0;

	if (fd < 0)
		return -ENOTTY;
	while (!error && range.start < range.end) {
		struct mapping_query query = { .size = sizeof(query), .address = range.start };

		error = (int)raw_syscall(SYS_ioctl, fd, QUERY_MAPPING, &query);
		if (error == -ENOTTY)
			store_relaxed(&unsupported, true);
		if (error)
			error = error == -ENOENT ? -EFAULT : -ENOTTY;
		else if (!(query.permissions & (range.writable ? QUERY_WRITABLE : QUERY_READABLE)))
			error = -EACCES;
		range.start = query.end;
	}
	raw_close(fd);
	return error;
}

/* A futex operation is the older way to touch a page without changing it. */
static bool page_allows(uintptr_t page, bool writable)
{
	uint32_t unused = 0;
	long result;

	if (can_populate())
		return populate(page, page_size(), writable);
	if (writable)
		result = raw_syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0L, page,
				     FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, -2047));
	else
		result = raw_syscall(SYS_futex, page, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, &unused, 0);
	return result >= 0 || result == -EAGAIN;
}

/*
 * The page after these must be mapped, so that mremap() cannot grow them in place. It then fails
 * with ENOMEM if they lie in one mapping, and with EFAULT if they do not.
 */
static bool is_one_mapping(uintptr_t start, size_t pages)
{
	size_t length = pages * page_size();
	long result = raw_syscall(SYS_mremap, start, length, length + page_size(), 0);

	if (result >= 0) /* another thread has just unmapped that page */
		raw_syscall(SYS_munmap, start + length, page_size());
	return result == -ENOMEM || result == -EAGAIN; /* the latter for locked memory */
}

/* How many of the next `most` pages are known to lie in the first one's mapping, or 0. */
static size_t pages_in_mapping(uintptr_t start, size_t most)
{
	size_t known = 0;

	for (size_t guess = most; known < most; guess = (known + most + 1) / 2) {
		if (is_one_mapping(start, guess))
			known = guess;
		else
			most = guess - 1;
	}
	return known;
}

/* A mapping has one protection, so it is enough to touch one page of each. False is "unknown". */
static bool passes_probes(struct range range)
{
	uintptr_t last = range.end - page_size();

	if (!is_mapped(range))
		return false;
	while (range.start < last) {
		size_t pages = pages_in_mapping(range.start, (last - range.start) / page_size());

		if (!pages || !page_allows(range.start, range.writable))
			return false;
		range.start += pages * page_size();
	}
	return page_allows(last, range.writable);
}

struct list_check {
	struct range rest;
	bool protected;
};

static bool cover(const struct mapping *mapping, void *context)
{
	struct list_check *check = context;

	if (mapping->end <= check->rest.start)
		return true;
	if (mapping->start > check->rest.start)
		return false;
	check->protected = check->rest.writable ? !mapping->writable : !mapping->readable;
	check->rest.start = mapping->end;
	return !check->protected && check->rest.start < check->rest.end;
}

/* Takes time for every mapping below the range. */
static int check_by_list(struct range range)
{
	struct list_check check = { range, false };

	if (maps_visit(cover, &check))
		return is_mapped(range) ? 0 : -EFAULT;
	if (check.protected)
		return -EACCES;
	return check.rest.start < range.end ? -EFAULT : 0;
}

int maps_check_range(uintptr_t start, size_t length, bool writable)
{
	struct range range = { start & ~(page_size() - 1), align_up(start + length, page_size()),
			       writable };
	int error;

	if (range.end < range.start)
		return -EFAULT;
	if (length <= QUICK_CHECK_SIZE && can_populate() &&
	    populate(range.start, range.end - range.start, writable))
		return 0;
	if (range.start == range.end)
		return 0;
	error = check_by_query(range);
	if (error != -ENOTTY)
		return error;
	return passes_probes(range) ? 0 : check_by_list(range);
}
