#include "preload/trees.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>

#include "base/fd.h"
#include "control/directory.h"
#include "preload/cluster.h"

#define NODES "/dev/infiniband/"

static char state_directory[sizeof(((struct directory *)NULL)->path)];
static char root[sizeof(state_directory) + sizeof("/" HOST_TREES "/") + HOST_NAME_SIZE];
static struct stat parents[TREES];

static void find_root(void)
{
	const char *directory = getenv("UROCE_DIR");
	const struct host_entry *host = cluster_own_host();

	copy_string(state_directory, sizeof(state_directory), directory ? directory : "");
	if (host && state_directory[0])
		snprintf(root, sizeof(root), "%s/" HOST_TREES "/%s", state_directory, host->name);
	else
		memcpy(root, state_directory, sizeof(state_directory));
}

const char *trees_state_directory(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_root);
	return root;
}

/* A program may clear its environment before it first looks for a device. */
__attribute__((constructor)) static void remember_directory(void)
{
	if (*trees_state_directory())
		directory_set_default(state_directory);
}

const struct tree *trees_find(const char *path)
{
	for (const struct tree *tree = trees; tree < trees + TREES; tree++) {
		size_t length = strlen(tree->path);

		if (!strncmp(path, tree->path, length) && (!path[length] || path[length] == '/'))
			return tree;
	}
	return NULL;
}

const char *trees_public_path(const char *physical)
{
	size_t length = strlen(trees_state_directory());

	if (!length || strncmp(physical, root, length) != 0 || !trees_find(physical + length))
		return NULL;
	return physical + length;
}

ino_t trees_locate(const struct tree *tree, char physical[PATH_MAX])
{
	struct stat status = { 0 };

	snprintf(physical, PATH_MAX, "%s%s", trees_state_directory(), tree->path);
	raw_syscall(SYS_newfstatat, AT_FDCWD, physical, &status, AT_SYMLINK_NOFOLLOW);
	return status.st_ino;
}

static void find_parents(void)
{
	for (unsigned int i = 0; *trees_state_directory() && i < TREES; i++) {
		if (i && !strcmp(trees[i].parent, trees[i - 1].parent))
			parents[i] = parents[i - 1];
		else
			raw_syscall(SYS_newfstatat, AT_FDCWD, trees[i].parent, &parents[i], 0);
	}
}

bool trees_may_be_in(ino_t inode)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_parents);
	for (unsigned int i = 0; inode && i < TREES; i++)
		if (parents[i].st_ino == inode)
			return true;
	return false;
}

unsigned int trees_in_directory(dev_t device, ino_t inode)
{
	unsigned int found = 0;

	if (likely(!trees_may_be_in(inode)))
		return 0;
	for (unsigned int i = 0; i < TREES; i++)
		if (parents[i].st_ino == inode && parents[i].st_dev == device)
			found |= 1U << i;
	return found;
}

static bool parse_numbered(const char *name, const char *prefix, unsigned int *number)
{
	size_t length = strlen(prefix);

	if (strncmp(name, prefix, length) != 0 || name[length] < '0' ||
	    name[length] >= '0' + MAX_HOST_DEVICES || name[length + 1])
		return false;
	*number = name[length] - '0';
	return true;
}

static dev_t node_number(const char *name)
{
	unsigned int device;

	if (parse_numbered(name, "uverbs", &device))
		return makedev(INFINIBAND_MAJOR, UVERBS_MINOR_BASE + device);
	if (parse_numbered(name, "umad", &device))
		return makedev(INFINIBAND_MAJOR, UMAD_MINOR_BASE + device);
	return strcmp(name, "rdma_cm") ? 0 : makedev(MISC_MAJOR, RDMA_CM_MINOR);
}

bool trees_is_node_name(const char *name)
{
	return (name[0] == 'u' || name[0] == 'r') && node_number(name);
}

dev_t trees_device_number(const char *path)
{
	return strncmp(path, NODES, strlen(NODES)) ? 0 : node_number(path + strlen(NODES));
}

void trees_pose_as_device(struct stat *status, dev_t number)
{
	status->st_mode = CHARACTER_DEVICE_MODE;
	status->st_rdev = number;
	status->st_size = 0;
}
