#include "base/maps.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/fd.h"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

#define QUICK_CHECK_SIZE (64 * KIB)

static struct mapping parse_line(char *line)
{
	struct mapping mapping;
	const char *name;

	mapping.start = strtoul(line, &line, 16);
	mapping.end = strtoul(line + 1, &line, 16);
	mapping.readable = line[1] == 'r';
	mapping.writable = line[2] == 'w';
	name = strchr(line, '/');
	mapping.name = name ? name : "";
	return mapping;
}

int maps_visit(bool (*visit)(const struct mapping *mapping, void *context), void *context)
{
	int fd = (int)raw_syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps",
				  O_RDONLY | O_CLOEXEC);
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

struct range_check {
	uintptr_t next, end;
	bool writable, protected;
};

static bool cover(const struct mapping *mapping, void *context)
{
	struct range_check *check = context;

	if (mapping->end <= check->next)
		return true;
	if (mapping->start > check->next)
		return false;
	check->protected = check->writable ? !mapping->writable : !mapping->readable;
	check->next = mapping->end;
	return !check->protected && check->next < check->end;
}

int maps_check_range(uintptr_t start, size_t length, bool writable)
{
	struct range_check check = { start, start + length, writable, false };
	uintptr_t first = start & ~(sysconf(_SC_PAGESIZE) - 1);

	/* Faulting in a few pages is quicker than reading the list. */
	if (length <= QUICK_CHECK_SIZE &&
	    !raw_syscall(SYS_madvise, first, check.end - first,
			 writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ))
		return 0;
	if (maps_visit(cover, &check))
		return raw_syscall(SYS_msync, first, check.end - first, MS_ASYNC) ? -EFAULT : 0;
	if (check.protected)
		return -EACCES;
	return check.next < check.end ? -EFAULT : 0;
}
