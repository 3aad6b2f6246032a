/* scandir() and glob() read directories inside libc. Here they go through our wrappers instead. */
#include <dirent.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "preload/place.h"
#include "preload/trees.h"
#include "preload/versions.h"

typedef int filter_fn(const struct dirent *entry);
typedef int order_fn(const void *a, const void *b);

struct entries {
	struct dirent **list;
	size_t count;
};

static int add_entry(struct entries *entries, const struct dirent *entry)
{
	size_t size = offsetof(struct dirent, d_name) + strlen(entry->d_name) + 1;
	struct dirent **list = reallocarray(entries->list, entries->count + 1, sizeof(void *));

	if (!list)
		return -ENOMEM;
	entries->list = list;
	list[entries->count] = calloc(1, max_u64(size, entry->d_reclen));
	if (!list[entries->count])
		return -ENOMEM;
	memcpy(list[entries->count++], entry, size);
	return 0;
}

static int read_entries(DIR *stream, filter_fn *filter, struct entries *entries)
{
	for (;;) {
		struct dirent *entry;

		errno = 0;
		entry = readdir(stream);
		if (!entry)
			return -errno;
		if ((!filter || filter(entry)) && add_entry(entries, entry))
			return -ENOMEM;
	}
}

static DIR *open_stream(int directory, const char *path)
{
	DIR *stream;
	int fd;

	if (directory == AT_FDCWD)
		return opendir(path);
	fd = openat(directory, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	stream = fd < 0 ? NULL : fdopendir(fd);
	if (fd >= 0 && !stream)
		close(fd);
	return stream;
}

static int scan(int directory, const char *path, struct dirent ***list, filter_fn *filter,
		order_fn *order)
{
	struct entries entries = { NULL, 0 };
	int saved_errno = errno, error;
	DIR *stream = open_stream(directory, path);

	if (!stream)
		return -1;
	error = read_entries(stream, filter, &entries);
	closedir(stream);
	if (error) {
		while (entries.count)
			free(entries.list[--entries.count]);
		free(entries.list);
		return (int)to_libc(error);
	}
	if (order && entries.count)
		qsort(entries.list, entries.count, sizeof(void *), order);
	*list = entries.list;
	errno = saved_errno;
	return (int)entries.count;
}

#define WRAP_SCANDIR(bits)                                                                  \
	WRAP(int, scandir##bits,                                                            \
	     (const char *path, struct dirent ***list, filter_fn *filter, order_fn *order)) \
	{                                                                                   \
		return scan(AT_FDCWD, path, list, filter, order);                           \
	}                                                                                   \
	WRAP(int, scandirat##bits,                                                          \
	     (int at, const char *path, struct dirent ***list, filter_fn *filter,           \
	      order_fn *order))                                                             \
	{                                                                                   \
		return scan(at, path, list, filter, order);                                 \
	}

WRAP_SCANDIR()
WRAP_SCANDIR(64)

typedef int glob_fn(const char *pattern, int flags, void *on_error, glob_t *matches);

static void *glob_opendir(const char *path)
{
	return opendir(path);
}

static struct dirent *glob_readdir(void *stream)
{
	return readdir(stream);
}

static void glob_closedir(void *stream)
{
	closedir(stream);
}

static int glob_stat(const char *path, struct stat *status)
{
	return stat(path, status);
}

static int glob_lstat(const char *path, struct stat *status)
{
	return lstat(path, status);
}

static int glob_through_wrappers(glob_fn *next, const char *pattern, int flags, void *on_error,
				 glob_t *matches)
{
	int result;

	if (!matches || flags & GLOB_ALTDIRFUNC)
		return next(pattern, flags, on_error, matches);
	matches->gl_opendir = glob_opendir;
	matches->gl_readdir = glob_readdir;
	matches->gl_closedir = glob_closedir;
	matches->gl_stat = glob_stat;
	matches->gl_lstat = glob_lstat;
	result = next(pattern, flags | GLOB_ALTDIRFUNC, on_error, matches);
	matches->gl_flags &= ~GLOB_ALTDIRFUNC;
	return result;
}

WRAP_GLOB(int, glob, (const char *pattern, int flags, void *on_error, glob_t *matches),
	  return glob_through_wrappers(next, pattern, flags, on_error, matches))
WRAP_GLOB(int, glob64, (const char *pattern, int flags, void *on_error, glob_t *matches),
	  return glob_through_wrappers(next, pattern, flags, on_error, matches))
