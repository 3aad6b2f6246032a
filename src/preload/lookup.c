/* Calls that look at a path without opening it as a file. */
#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "device/caps.h"
#include "preload/paths.h"
#include "preload/wrap.h"
#include "uapi/uapi.h"

#define CHARACTER_DEVICE_MODE (S_IFCHR | 0666)

/* In `arguments`, `real` is the redirected path. */
#define REDIRECT(type, name, parameters, arguments)             \
	WRAP(type, name, parameters)                            \
	{                                                       \
		char buffer[PATH_MAX];                          \
		const char *real = path_redirect(path, buffer); \
		return NEXT(name) arguments;                    \
	}

REDIRECT(int, access, (const char *path, int mode), (real, mode))
REDIRECT(int, euidaccess, (const char *path, int mode), (real, mode))
REDIRECT(int, eaccess, (const char *path, int mode), (real, mode))
REDIRECT(int, faccessat, (int at, const char *path, int mode, int flags), (at, real, mode, flags))
REDIRECT(int, chdir, (const char *path), (real))
REDIRECT(DIR *, opendir, (const char *path), (real))
REDIRECT(int, scandir, (const char *path, void *list, void *filter, void *order),
	 (real, list, filter, order))
REDIRECT(int, scandir64, (const char *path, void *list, void *filter, void *order),
	 (real, list, filter, order))
REDIRECT(ssize_t, readlink, (const char *path, char *out, size_t size), (real, out, size))
REDIRECT(ssize_t, readlinkat, (int at, const char *path, char *out, size_t size),
	 (at, real, out, size))
REDIRECT(ssize_t, __readlink_chk, (const char *path, char *out, size_t size, size_t room),
	 (real, out, size, room))
REDIRECT(ssize_t, getxattr, (const char *path, const char *name, void *out, size_t size),
	 (real, name, out, size))
REDIRECT(ssize_t, lgetxattr, (const char *path, const char *name, void *out, size_t size),
	 (real, name, out, size))
REDIRECT(ssize_t, listxattr, (const char *path, char *out, size_t size), (real, out, size))
REDIRECT(ssize_t, llistxattr, (const char *path, char *out, size_t size), (real, out, size))
REDIRECT(int, statfs, (const char *path, void *out), (real, out))

#define RESOLVE(name, parameters, arguments)                    \
	WRAP(char *, name, parameters)                          \
	{                                                       \
		char buffer[PATH_MAX];                          \
		const char *real = path_redirect(path, buffer); \
		char *resolved = NEXT(name) arguments;          \
		if (resolved && real != path)                   \
			path_restore(resolved);                 \
		return resolved;                                \
	}

RESOLVE(realpath, (const char *path, char *out), (real, out))
RESOLVE(__realpath_chk, (const char *path, char *out, size_t room), (real, out, room))
RESOLVE(canonicalize_file_name, (const char *path), (real))

#define WRAP_GLOB(name)                                                                            \
	WRAP(int, name, (const char *path, int flags, void *on_error, glob_t *matches))            \
	{                                                                                          \
		char buffer[PATH_MAX];                                                             \
		const char *real = path_redirect(path, buffer);                                    \
		int result = NEXT(name)(real, flags, on_error, matches);                           \
		for (size_t i = 0; !result && real != path && i < matches->gl_pathc; i++)          \
			path_restore(matches->gl_pathv[i + (flags & GLOB_DOOFFS ? matches->gl_offs \
										: 0)]);            \
		return result;                                                                     \
	}

WRAP_GLOB(glob)
WRAP_GLOB(glob64)

/* The device that a path or, if that is empty, a descriptor poses as. */
static dev_t posing_as(int fd, const char *path)
{
	struct file *file;
	dev_t number;

	if (path && *path) {
		number = path_device_number(path);
		if (major(number) == INFINIBAND_MAJOR && minor(number) >= UVERBS_MINOR_BASE)
			uverbs_note_discovery();
		return number;
	}
	file = file_get(fd);
	number = file ? file->rdev : 0;
	file_put(file);
	return number;
}

/* Every form of stat() comes down to this system call, which has one layout on 64-bit Linux. */
static int stat_at(int fd, const char *path, struct stat *status, int flags)
{
	char buffer[PATH_MAX];
	int error =
		(int)raw_syscall(SYS_newfstatat, fd, path_redirect(path, buffer), status, flags);
	dev_t number = error ? 0 : posing_as(fd, path);

	if (unlikely(number)) {
		status->st_mode = CHARACTER_DEVICE_MODE;
		status->st_rdev = number;
		status->st_size = 0;
	}
	return (int)to_libc(error);
}

static NOINLINE bool is_redirected(const char *path)
{
	char buffer[PATH_MAX];

	return path_redirect(path, buffer) != path;
}

static inline bool concerns_us(int fd, const char *path)
{
	return path && *path ? path_may_be_ours(path) && is_redirected(path)
			     : file_peek(fd) != NULL;
}

/* glibc 2.33 hid its __xstat forms from dlsym(), though older programs still call them. */
#define STAT(name, parameters, arguments, fd, path, flags)        \
	WRAP(int, name, parameters)                               \
	{                                                         \
		if (likely(!concerns_us(fd, path) && NEXT(name))) \
			return NEXT(name) arguments;              \
		return stat_at(fd, path, status, flags);          \
	}

#define WRAP_STAT(bits)                                                                       \
	STAT(stat##bits, (const char *path, void *status), (path, status), AT_FDCWD, path, 0) \
	STAT(lstat##bits, (const char *path, void *status), (path, status), AT_FDCWD, path,   \
	     AT_SYMLINK_NOFOLLOW)                                                             \
	STAT(fstat##bits, (int fd, void *status), (fd, status), fd, "", AT_EMPTY_PATH)        \
	STAT(fstatat##bits, (int fd, const char *path, void *status, int flags),              \
	     (fd, path, status, flags), fd, path, flags)                                      \
	STAT(__xstat##bits, (int abi, const char *path, void *status), (abi, path, status),   \
	     AT_FDCWD, path, 0)                                                               \
	STAT(__lxstat##bits, (int abi, const char *path, void *status), (abi, path, status),  \
	     AT_FDCWD, path, AT_SYMLINK_NOFOLLOW)                                             \
	STAT(__fxstat##bits, (int abi, int fd, void *status), (abi, fd, status), fd, "",      \
	     AT_EMPTY_PATH)                                                                   \
	STAT(__fxstatat##bits, (int abi, int fd, const char *path, void *status, int flags),  \
	     (abi, fd, path, status, flags), fd, path, flags)

WRAP_STAT()
WRAP_STAT(64)

WRAP(int, statx, (int fd, const char *path, int flags, unsigned int mask, struct statx *status))
{
	char buffer[PATH_MAX];
	int result = NEXT(statx)(fd, path_redirect(path, buffer), flags, mask, status);
	dev_t number = result ? 0 : posing_as(fd, path);

	if (unlikely(number)) {
		status->stx_mode = CHARACTER_DEVICE_MODE;
		status->stx_rdev_major = major(number);
		status->stx_rdev_minor = minor(number);
		status->stx_size = 0;
	}
	return result;
}
