/*
 * sysfs has no directory to mount a tree on, and none can be made there. So a tmpfs covers the
 * tree's parent, and gets a bind mount of each directory that it hides.
 */
#include "cli/mount.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sysfs/layout.h"

static PRINTF(2) int write_file(const char *path, const char *format, ...)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC), error;
	va_list arguments;

	if (fd < 0)
		return -errno;
	va_start(arguments, format);
	error = vdprintf(fd, format, arguments) < 0 ? -errno : 0;
	va_end(arguments);
	close(fd);
	return error;
}

/* The program keeps its user and group, and loses the namespace's capabilities when it starts. */
static int enter_user_namespace(void)
{
	uid_t user = geteuid();
	gid_t group = getegid();
	int error = unshare(CLONE_NEWUSER | CLONE_NEWNS) ? -errno : 0;

	if (!error)
		error = write_file("/proc/self/setgroups", "deny");
	if (!error)
		error = write_file("/proc/self/uid_map", "%u %u 1", user, user);
	return error ? error : write_file("/proc/self/gid_map", "%u %u 1", group, group);
}

/* Root needs no user namespace, and would lose its privileges in one. */
static int enter_namespaces(void)
{
	int error = unshare(CLONE_NEWNS) ? enter_user_namespace() : 0;

	if (!error && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL))
		return -errno;
	return error;
}

static int bind_directory(const char *source, const char *target)
{
	if (mkdir(target, 0755) && errno != EEXIST)
		return -errno;
	return mount(source, target, NULL, MS_BIND | MS_REC, NULL) ? -errno : 0;
}

static bool is_tree(const char *path)
{
	for (const struct tree *tree = trees; tree < trees + TREES; tree++)
		if (!strcmp(path, tree->path))
			return true;
	return false;
}

/* Copies a link, or mounts a directory. A link stands for a device, and may be absent. */
static int reproduce(const char *source, const char *target, bool is_link)
{
	char text[PATH_MAX] = "";

	if (!is_link)
		return bind_directory(source, target);
	if (readlink(source, text, sizeof(text) - 1) < 0)
		return errno == ENOENT ? 0 : -errno;
	return symlink(text, target) ? -errno : 0;
}

/* Brings back an entry of a covered directory. One with a tree's name is a real adapter's. */
static int uncover(DIR *hidden, const char *parent, const struct dirent *entry)
{
	char source[PATH_MAX], target[PATH_MAX];

	snprintf(source, sizeof(source), "/proc/self/fd/%d/%s", dirfd(hidden), entry->d_name);
	snprintf(target, sizeof(target), "%s/%s", parent, entry->d_name);
	if (entry->d_name[0] == '.' || is_tree(target))
		return 0;
	return reproduce(source, target, entry->d_type == DT_LNK);
}

static int cover(const char *parent)
{
	DIR *hidden = opendir(parent);
	int error = 0;

	if (!hidden)
		return -errno;
	if (mount("uroce", parent, "tmpfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=755"))
		error = -errno;
	for (struct dirent *entry; !error && (entry = readdir(hidden));)
		error = uncover(hidden, parent, entry);
	closedir(hidden);
	return error;
}

/*
 * /dev/infiniband stays out: its files are devices only to a program that has the library. A
 * machine may have no PCI bus.
 */
static int mount_trees(const char *root)
{
	const char *covered = "";
	char source[PATH_MAX];
	int error = 0;

	for (const struct tree *tree = trees; !error && tree < trees + TREES; tree++) {
		if (!strcmp(tree->parent, "/dev") || (tree->is_link && access(tree->parent, F_OK)))
			continue;
		if (strcmp(tree->parent, covered) != 0)
			error = cover(tree->parent);
		covered = tree->parent;
		snprintf(source, sizeof(source), "%s%s", root, tree->path);
		if (!error)
			error = reproduce(source, tree->path, tree->is_link);
	}
	return error;
}

static const char *cure(int error)
{
	if (error == -ENOSPC)
		return "raise the sysctls user.max_user_namespaces and user.max_mnt_namespaces";
	if (error == -ENOENT)
		return "mount /sys and /proc";
	return "allow user namespaces (Ubuntu: sysctl kernel.apparmor_restrict_unprivileged_userns=0, Docker: --privileged)";
}

int mount_sysfs(const char *root, struct reason *reason)
{
	int error = enter_namespaces();
	const char *step = error ? "make a namespace" : "mount the sysfs tree";

	if (!error)
		error = mount_trees(root);
	if (!error)
		return 0;
	return because(
		reason, -error,
		"--mount cannot %s: %s; %s, or give the program the sysfs directory that `uroce status` shows",
		step, error == -ENOSPC ? "the limit on namespaces is reached" : strerror(-error),
		cure(error));
}
