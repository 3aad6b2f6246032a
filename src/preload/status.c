/* The forms of stat(), in which our nodes and their descriptors pose as character devices. */
#include <sys/sysmacros.h>

#include "device/caps.h"
#include "preload/place.h"
#include "preload/trees.h"
#include "preload/wrap.h"
#include "uapi/uapi.h"

/* The device that a path or, if that is empty, a descriptor poses as. */
static dev_t posing_as(const struct place *place)
{
	struct file *file;
	dev_t number;

	if (likely(place->real && *place->real)) {
		number = place->name ? trees_device_number(place->name) : 0;
		if (major(number) == INFINIBAND_MAJOR && minor(number) >= UVERBS_MINOR_BASE)
			uverbs_note_discovery();
		return number;
	}
	file = file_get(place->directory);
	number = file ? file->rdev : 0;
	file_put(file);
	return number;
}

/* Every form comes down to this system call, which has one layout on 64-bit Linux. */
static int stat_by_kernel(int fd, const char *path, struct stat *status, int flags)
{
	return (int)to_libc(raw_syscall(SYS_newfstatat, fd, path, status, flags));
}

/* glibc has no stat() before 2.33, and from then on hides __xstat() from dlsym(). */
#define STAT(name, parameters, arguments, fd, path, flags)                               \
	WRAP(int, name, parameters)                                                      \
	{                                                                                \
		struct place place;                                                      \
		dev_t number;                                                            \
		place_find(&place, fd, path, !((flags)&AT_SYMLINK_NOFOLLOW));            \
		if (AT_PLACE(place,                                                      \
			     NEXT(name) ? NEXT(name) arguments                           \
					: stat_by_kernel(fd, place.real, status, flags), \
			     -1))                                                        \
			return -1;                                                       \
		number = posing_as(&place);                                              \
		if (unlikely(number))                                                    \
			trees_pose_as_device(status, number);                            \
		return 0;                                                                \
	}

#define WRAP_STAT(bits)                                                                            \
	STAT(stat##bits, (const char *path, void *status), (place.real, status), AT_FDCWD, path,   \
	     0)                                                                                    \
	STAT(lstat##bits, (const char *path, void *status), (place.real, status), AT_FDCWD, path,  \
	     AT_SYMLINK_NOFOLLOW)                                                                  \
	STAT(fstat##bits, (int fd, void *status), (fd, status), fd, "", AT_EMPTY_PATH)             \
	STAT(fstatat##bits, (int fd, const char *path, void *status, int flags),                   \
	     (fd, place.real, status, flags), fd, path, flags)                                     \
	STAT(__xstat##bits, (int abi, const char *path, void *status), (abi, place.real, status),  \
	     AT_FDCWD, path, 0)                                                                    \
	STAT(__lxstat##bits, (int abi, const char *path, void *status), (abi, place.real, status), \
	     AT_FDCWD, path, AT_SYMLINK_NOFOLLOW)                                                  \
	STAT(__fxstat##bits, (int abi, int fd, void *status), (abi, fd, status), fd, "",           \
	     AT_EMPTY_PATH)                                                                        \
	STAT(__fxstatat##bits, (int abi, int fd, const char *path, void *status, int flags),       \
	     (abi, fd, place.real, status, flags), fd, path, flags)

WRAP_STAT()
WRAP_STAT(64)

WRAP(int, statx, (int fd, const char *path, int flags, unsigned int mask, struct statx *status))
{
	struct place place;
	dev_t number;

	place_find(&place, fd, path, !(flags & AT_SYMLINK_NOFOLLOW));
	if (AT_PLACE(place, NEXT(statx)(fd, place.real, flags, mask, status), -1))
		return -1;
	number = posing_as(&place);
	if (unlikely(number)) {
		status->stx_mode = CHARACTER_DEVICE_MODE;
		status->stx_rdev_major = major(number);
		status->stx_rdev_minor = minor(number);
		status->stx_size = 0;
	}
	return 0;
}
