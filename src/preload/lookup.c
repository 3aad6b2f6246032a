/* Calls that look at a path without opening it, and calls that give a path back. */
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/types.h>

#include "base/fd.h"
#include "preload/place.h"
#include "preload/versions.h"
#include "sysfs/layout.h"

/* In `arguments`, place.real stands for the path. */
#define REDIRECT_AT(at, follow, type, name, parameters, arguments) \
	WRAP(type, name, parameters)                               \
	{                                                          \
		struct place place;                                \
		place_find(&place, at, path, follow);              \
		return AT_PLACE(place, NEXT(name) arguments, -1);  \
	}
#define REDIRECT(...) REDIRECT_AT(AT_FDCWD, true, __VA_ARGS__)
#define REDIRECT_LINK(...) REDIRECT_AT(AT_FDCWD, false, __VA_ARGS__)

REDIRECT(int, access, (const char *path, int mode), (place.real, mode))
REDIRECT(int, euidaccess, (const char *path, int mode), (place.real, mode))
REDIRECT(int, eaccess, (const char *path, int mode), (place.real, mode))
REDIRECT_AT(at, !(flags & AT_SYMLINK_NOFOLLOW), int, faccessat,
	    (int at, const char *path, int mode, int flags), (at, place.real, mode, flags))
REDIRECT(int, chdir, (const char *path), (place.real))
REDIRECT(int, statfs, (const char *path, void *out), (place.real, out))
REDIRECT(int, statfs64, (const char *path, void *out), (place.real, out))
REDIRECT(int, statvfs, (const char *path, void *out), (place.real, out))
REDIRECT(int, statvfs64, (const char *path, void *out), (place.real, out))
REDIRECT(long, pathconf, (const char *path, int name), (place.real, name))

REDIRECT_AT(AT_FDCWD, !(mask & IN_DONT_FOLLOW), int, inotify_add_watch,
	    (int fd, const char *path, uint32_t mask), (fd, place.real, mask))

#define WRAP_XATTR(redirect, prefix)                                                             \
	redirect(ssize_t, prefix##getxattr,                                                      \
		 (const char *path, const char *name, void *out, size_t size),                   \
		 (place.real, name, out, size))                                                  \
		redirect(ssize_t, prefix##listxattr, (const char *path, char *out, size_t size), \
			 (place.real, out, size))                                                \
			redirect(int, prefix##setxattr,                                          \
				 (const char *path, const char *name, const void *value,         \
				  size_t size, int flags),                                       \
				 (place.real, name, value, size, flags))                         \
				redirect(int, prefix##removexattr,                               \
					 (const char *path, const char *name), (place.real, name))

WRAP_XATTR(REDIRECT, )
WRAP_XATTR(REDIRECT_LINK, l)

/* The links in /proc show where a descriptor or a working directory physically is. */
static ssize_t publish_target(const char *path, char *target, ssize_t length, size_t size)
{
	char after;

	if (length <= 0 || (size_t)length >= size || strncmp(path, "/proc/", strlen("/proc/")) != 0)
		return length;
	after = target[length];
	target[length] = '\0';
	place_make_public(target);
	size = strlen(target);
	target[length] = after;
	return (ssize_t)size;
}

#define READLINK(at, name, parameters, arguments)                                                  \
	WRAP(ssize_t, name, parameters)                                                            \
	{                                                                                          \
		struct place place;                                                                \
		place_find(&place, at, path, false);                                               \
		return publish_target(path, out, AT_PLACE(place, NEXT(name) arguments, -1), size); \
	}

READLINK(AT_FDCWD, readlink, (const char *path, char *out, size_t size), (place.real, out, size))
READLINK(AT_FDCWD, __readlink_chk, (const char *path, char *out, size_t size, size_t room),
	 (place.real, out, size, room))
READLINK(at, readlinkat, (int at, const char *path, char *out, size_t size),
	 (at, place.real, out, size))
READLINK(at, __readlinkat_chk, (int at, const char *path, char *out, size_t size, size_t room),
	 (at, place.real, out, size, room))

static char *publish(char *path)
{
	if (path)
		place_make_public(path);
	return path;
}

/*
 * libfabric resolves this path to learn a device's PCI address. MPICH crashes unless hwloc knows
 * that address, and takes hwloc's view from its launcher, which may be outside uroce.
 */
static bool must_hide_address(const char *path)
{
	static const char class[] = "/sys/class/infiniband/";
	const char *below;

	if (strncmp(path, class, strlen(class)) != 0)
		return false;
	below = strchr(path + strlen(class), '/');
	return below && !strcmp(below, "/device") &&
	       (getenv("PMI_RANK") || getenv("PMI_ID") || getenv("PMIX_RANK") ||
		raw_syscall(SYS_faccessat, AT_FDCWD, SYSFS_PCI_BUS, F_OK));
}

static char *publish_resolved(const char *path, char *resolved)
{
	if (!resolved || !must_hide_address(path) || strlen(path) > strlen(resolved))
		return publish(resolved);
	return memmove(resolved, path, strlen(path) + 1);
}

#define RESOLVE(call)                             \
	struct place place;                       \
	place_find(&place, AT_FDCWD, path, true); \
	return publish_resolved(path, AT_PLACE(place, call, NULL))

WRAP_REALPATH(char *, realpath, (const char *path, char *out), RESOLVE(next(place.real, out)))

WRAP(char *, __realpath_chk, (const char *path, char *out, size_t room))
{
	RESOLVE(NEXT(__realpath_chk)(place.real, out, room));
}

WRAP(char *, canonicalize_file_name, (const char *path))
{
	RESOLVE(NEXT(canonicalize_file_name)(place.real));
}

WRAP(char *, getcwd, (char *out, size_t size))
{
	return publish(NEXT(getcwd)(out, size));
}

WRAP(char *, __getcwd_chk, (char *out, size_t size, size_t room))
{
	return publish(NEXT(__getcwd_chk)(out, size, room));
}

WRAP(char *, get_current_dir_name, (void))
{
	return publish(NEXT(get_current_dir_name)());
}
