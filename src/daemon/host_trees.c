#include "daemon/host_trees.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/fd.h"

#define TREE_PATH_SIZE (sizeof(HOST_TREES) + HOST_NAME_SIZE)

static const char *tree_path(const struct state *state, unsigned int host,
			     char path[TREE_PATH_SIZE])
{
	snprintf(path, TREE_PATH_SIZE, HOST_TREES "/%s", state_host_name(state, host));
	return path;
}

int host_trees_create(struct host_trees *all, unsigned int host)
{
	const struct directory *directory = &all->file->directory;
	const struct state *state = all->file->state;
	char path[TREE_PATH_SIZE];
	int root, error;

	mkdirat(directory->fd, HOST_TREES, 0755);
	if (mkdirat(directory->fd, tree_path(state, host, path), 0755) && errno != EEXIST)
		return -errno;
	root = directory_open_file(directory, path, O_RDONLY | O_DIRECTORY);
	if (root < 0)
		return root;
	error = sysfs_create(&all->trees[host], root, state, host);
	if (error) {
		all->trees[host].state = NULL;
		fd_release(&root);
	}
	return error;
}

int host_trees_open(struct host_trees *all, const struct state_file *file)
{
	const struct state *state = file->state;
	char path[TREE_PATH_SIZE];
	int error = 0;

	all->file = file;
	if (!state_is_cluster(state))
		return sysfs_create(&all->trees[0], file->directory.fd, state, 0);
	for (unsigned int host = 0; !error && host < state->settings.hosts.count; host++)
		if (!faccessat(file->directory.fd, tree_path(state, host, path), F_OK, 0))
			error = host_trees_create(all, host);
	return error;
}

struct sysfs *host_trees_find(struct host_trees *all, unsigned int host)
{
	return all->trees[host].state ? &all->trees[host] : NULL;
}

void host_trees_remove(const struct directory *directory)
{
	int fd = openat(directory->fd, HOST_TREES, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *hosts = fd < 0 ? NULL : fdopendir(fd);
	char path[PATH_MAX];

	sysfs_remove(directory->path);
	if (!hosts)
		return;
	for (struct dirent *entry; (entry = readdir(hosts));) {
		if (entry->d_name[0] == '.' || entry->d_type == DT_LNK)
			continue;
		snprintf(path, sizeof(path), "%s/" HOST_TREES "/%.*s", directory->path,
			 HOST_NAME_SIZE, entry->d_name);
		sysfs_remove(path);
		rmdir(path);
	}
	closedir(hosts);
	unlinkat(directory->fd, HOST_TREES, AT_REMOVEDIR);
}
