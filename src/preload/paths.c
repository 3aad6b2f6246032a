#include "preload/paths.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>

#include "base/fd.h"
#include "control/directory.h"
#include "sysfs/layout.h"

#define DEVICE_DIRECTORY "/dev/infiniband"
#define COUNTERS "counters" /* how both directories' names end */

static char root[PATH_MAX];

static void find_root(void)
{
	const char *directory = getenv("UROCE_DIR");

	copy_string(root, sizeof(root), directory ? directory : "");
}

static const char *state_directory(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_root);
	return root;
}

/* A program may clear its environment before it first looks for a device. */
__attribute__((constructor)) static void remember_directory(void)
{
	if (*state_directory())
		directory_set_default(root);
}

static bool is_within(const char *path, const char *directory)
{
	size_t length = strlen(directory);

	return !strncmp(path, directory, length) && (!path[length] || path[length] == '/');
}

static bool is_ours(const char *path)
{
	static const char *const trees[] = { DEVICE_DIRECTORY, "/sys/class/infiniband",
					     "/sys/class/infiniband_verbs",
					     "/sys/class/infiniband_mad",
					     "/sys/class/misc/rdma_cm" };

	if (!path_may_be_ours(path))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(trees); i++)
		if (is_within(path, trees[i]))
			return true;
	/* Our copy of this directory links to the real one's entries, and adds ours. */
	return !strcmp(path, "/sys/class") || !strcmp(path, "/sys/class/");
}

/* The newest perfquery refuses Ethernet ports, though it needs nothing that they lack. */
static bool is_perfquery_asking_link_layer(const char *path)
{
	return !strcmp(strrchr(path, '/'), "/link_layer") &&
	       !strcmp(program_invocation_short_name, "perfquery");
}

const char *path_redirect(const char *path, char buffer[PATH_MAX])
{
	int length;

	if (likely(!is_ours(path)) || !*state_directory())
		return path;
	if (is_perfquery_asking_link_layer(path))
		length = snprintf(buffer, PATH_MAX, "%s/%s", root, SYSFS_INFINIBAND_LINK_LAYER);
	else
		length = snprintf(buffer, PATH_MAX, "%s%s", root, path);
	return length < PATH_MAX ? buffer : path;
}

void path_restore(char *path)
{
	size_t length = strlen(state_directory());

	if (length && is_within(path, root))
		memmove(path, path + length, strlen(path + length) + 1);
}

static bool parse_numbered(const char *name, const char *prefix, unsigned int *number)
{
	size_t length = strlen(prefix);

	if (strncmp(name, prefix, length) != 0 || name[length] < '0' ||
	    name[length] >= '0' + MAX_DEVICES || name[length + 1])
		return false;
	*number = name[length] - '0';
	return true;
}

dev_t path_device_number(const char *path)
{
	unsigned int device;

	if (likely(!is_ours(path) || !is_within(path, DEVICE_DIRECTORY)) || !*state_directory())
		return 0;
	path += strlen(DEVICE_DIRECTORY);
	path += strspn(path, "/");
	if (parse_numbered(path, "uverbs", &device))
		return makedev(INFINIBAND_MAJOR, UVERBS_MINOR_BASE + device);
	if (parse_numbered(path, "umad", &device))
		return makedev(INFINIBAND_MAJOR, UMAD_MINOR_BASE + device);
	return strcmp(path, "rdma_cm") ? 0 : makedev(MISC_MAJOR, RDMA_CM_MINOR);
}

bool path_is_lifespan(const char *path)
{
	return unlikely(is_ours(path)) && !strcmp(strrchr(path, '/'), "/lifespan");
}

bool path_may_be_counter(const char *path)
{
	const char *slash = path ? strrchr(path, '/') : NULL;
	const size_t length = strlen(COUNTERS);

	if (!slash)
		return path && strchr(path, '_') && !strchr(path, '.') &&
		       sysfs_is_counter_name(path);
	while (slash > path && slash[-1] == '/')
		slash--;
	return (size_t)(slash - path) >= length && !memcmp(slash - length, COUNTERS, length);
}

bool path_is_counter(const char *path, int fd)
{
	const char *slash = strrchr(path, '/');
	char link[48], real[PATH_MAX];
	long length;

	if (!path_may_be_counter(path) || !sysfs_is_counter_name(slash ? slash + 1 : path) ||
	    !*state_directory())
		return false;
	snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", fd);
	length = raw_syscall(SYS_readlinkat, AT_FDCWD, link, real, sizeof(real) - 1);
	real[length < 0 ? 0 : length] = '\0';
	return is_within(real, root);
}
