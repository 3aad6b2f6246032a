#include "preload/attributes.h"

#include <stdio.h>

#include "base/guard.h"
#include "preload/trees.h"
#include "preload/wrap.h"
#include "sysfs/layout.h"
#include "uapi/uapi.h"

/* A descriptor of `lifespan` that was opened for writing. */
struct lifespan_file {
	struct file file;
	char path[PATH_MAX];
};

static const char *file_name(const struct place *place)
{
	return strrchr(place->name, '/') + 1;
}

/* The daemon undoes a bad value, but only its log would say so. */
static void warn_of_bad_lifespan(const char *path)
{
	int fd = (int)raw_syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	char text[64];
	uint64_t lifespan;
	ssize_t length;

	if (fd < 0)
		return;
	length = raw_read(fd, text, sizeof(text));
	raw_close(fd);
	if (length > 0)
		sysfs_parse_lifespan(text, length, &lifespan);
}

static ssize_t write_lifespan(struct file *file, int fd, const void *buffer, size_t length)
{
	char text[64] = "";
	size_t used = min_u64(length, sizeof(text) - 1);
	uint64_t lifespan;
	ssize_t written;
	int error;

	preload_install_guard();
	error = guard_copy(text, buffer, used);
	if (!error && strspn(text, " \t\r\n") < used)
		error = sysfs_parse_lifespan(text, used, &lifespan);
	/* Even a bad value is written: opening has emptied the file, and the daemon refills it. */
	written = raw_write(fd, buffer, length);
	return error ? error : written;
}

/* A stream writes inside libc, where we cannot refuse it. */
static void release_lifespan(struct file *file)
{
	warn_of_bad_lifespan(container_of(file, struct lifespan_file, file)->path);
}

static int watch_lifespan(const struct place *place, int fd)
{
	static const struct file_ops ops = { .write = write_lifespan, .release = release_lifespan };
	struct lifespan_file *lifespan;

	if ((raw_syscall(SYS_fcntl, fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return 0;
	lifespan = file_create(&ops, sizeof(*lifespan), NULL);
	if (!lifespan)
		return -ENOMEM;
	copy_string(lifespan->path, sizeof(lifespan->path), place->buffer);
	return file_track(fd, &lifespan->file);
}

/*
 * The kernel fails a read of an empty GID slot's attributes with EINVAL. So it does for a namespace
 * file, which therefore takes the descriptor's place, even for a stream or a child.
 */
static void fail_reads_if_empty(int fd)
{
	struct stat status = { 0 };
	bool closes_on_exec;
	int unreadable;

	if (raw_syscall(SYS_fstat, fd, &status) || !S_ISREG(status.st_mode) || status.st_size)
		return;
	unreadable = (int)raw_syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/ns/mnt",
				      O_RDONLY | O_CLOEXEC);
	if (unreadable < 0)
		return;
	closes_on_exec = raw_syscall(SYS_fcntl, fd, F_GETFD) & FD_CLOEXEC;
	raw_syscall(SYS_dup3, unreadable, fd, closes_on_exec ? O_CLOEXEC : 0);
	raw_close(unreadable);
}

void attribute_prepare(struct place *place)
{
	if (!strcmp(file_name(place), "lifespan")) {
		/* The daemon takes in the last value before anyone reads or replaces it. */
		warn_of_bad_lifespan(place->buffer);
		counter_files_refresh();
	} else if (!strcmp(file_name(place), "link_layer") &&
		   !strcmp(program_invocation_short_name, "perfquery")) {
		/* The newest refuses Ethernet ports, though it needs nothing that they lack. */
		snprintf(place->buffer, sizeof(place->buffer), "%s/%s", trees_state_directory(),
			 SYSFS_INFINIBAND_LINK_LAYER);
		place->real = place->buffer;
	}
}

int attribute_opened(const struct place *place, int fd)
{
	if (!strcmp(file_name(place), "lifespan"))
		return watch_lifespan(place, fd);
	if (strstr(place->name, "counters/") && sysfs_is_counter_name(file_name(place)))
		return counter_file_follow(fd);
	if (strstr(place->name, "/gid_attrs/"))
		fail_reads_if_empty(fd);
	return 0;
}
