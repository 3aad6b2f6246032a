/* Calls that open a path. glibc's inner calls bypass a preload, so each outer one is wrapped. */
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "device/caps.h"
#include "preload/paths.h"
#include "preload/wrap.h"
#include "uapi/uapi.h"

static int open_device(dev_t number, int flags)
{
	int fd, cancel_state;

	preload_install_guard();
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (major(number) == MISC_MAJOR)
		fd = ucma_open(flags);
	else if (minor(number) >= UVERBS_MINOR_BASE)
		fd = uverbs_open(minor(number) - UVERBS_MINOR_BASE, flags);
	else
		fd = umad_open(minor(number) - UMAD_MINOR_BASE, flags);
	pthread_setcancelstate(cancel_state, NULL);
	return (int)to_libc(fd);
}

static int follow_counter(const char *path, int fd)
{
	int error;

	if (fd < 0 || likely(!path_is_counter(path, fd)))
		return fd;
	error = counter_file_follow(fd);
	if (error)
		raw_close(fd);
	return (int)to_libc(error ? error : fd);
}

/* The daemon takes in the last value written to `lifespan` before anyone reads or replaces it. */
static const char *redirect_for_opening(const char *path, char buffer[PATH_MAX])
{
	if (path_is_lifespan(path))
		counter_files_refresh();
	return path_redirect(path, buffer);
}

static inline bool is_foreign(const char *path)
{
	return likely(!path_may_be_ours(path) && !path_may_be_counter(path));
}

/* `call` opens `real`. */
#define OPEN(call)                                         \
	do {                                               \
		const char *real = path;                   \
		char buffer[PATH_MAX];                     \
		dev_t number;                              \
		if (is_foreign(path))                      \
			return call;                       \
		number = path_device_number(path);         \
		if (number)                                \
			return open_device(number, flags); \
		real = redirect_for_opening(path, buffer); \
		return follow_counter(path, call);         \
	} while (0)

#define MODE                                                             \
	({                                                               \
		mode_t mode_ = 0;                                        \
		va_list arguments_;                                      \
		va_start(arguments_, flags);                             \
		if (flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE) \
			mode_ = va_arg(arguments_, mode_t);              \
		va_end(arguments_);                                      \
		mode_;                                                   \
	})

#define WRAP_OPEN(bits)                                                                            \
	WRAP(int, open##bits, (const char *path, int flags, ...))                                  \
	{                                                                                          \
		OPEN(NEXT(open##bits)(real, flags, MODE));                                         \
	}                                                                                          \
	WRAP(int, openat##bits, (int directory, const char *path, int flags, ...))                 \
	{                                                                                          \
		OPEN(NEXT(openat##bits)(directory, real, flags, MODE));                            \
	}                                                                                          \
	WRAP(int, __open##bits##_2, (const char *path, int flags))                                 \
	{                                                                                          \
		OPEN(NEXT(__open##bits##_2)(real, flags));                                         \
	}                                                                                          \
	WRAP(int, __openat##bits##_2, (int directory, const char *path, int flags))                \
	{                                                                                          \
		OPEN(NEXT(__openat##bits##_2)(directory, real, flags));                            \
	}                                                                                          \
	WRAP(FILE *, fopen##bits, (const char *path, const char *mode))                            \
	{                                                                                          \
		char buffer[PATH_MAX];                                                             \
		if (is_foreign(path))                                                              \
			return NEXT(fopen##bits)(path, mode);                                      \
		return follow_stream(path,                                                         \
				     NEXT(fopen##bits)(redirect_for_opening(path, buffer), mode)); \
	}

static FILE *follow_stream(const char *path, FILE *stream)
{
	if (!stream || likely(!path_is_counter(path, fileno(stream))))
		return stream;
	if (!counter_file_follow(fileno(stream)))
		return stream;
	fclose(stream);
	errno = EIO;
	return NULL;
}

WRAP_OPEN()
WRAP_OPEN(64)

/* A stream reads inside libc, so going back to its start is the last that we see of it. */
static int refresh_stream(FILE *stream)
{
	struct file *file = load_relaxed(&file_table) ? file_get(fileno(stream)) : NULL;
	int error = 0;

	if (file && file->ops->refresh) {
		fflush(stream);
		error = file->ops->refresh(file);
	}
	file_put(file);
	return (int)to_libc(error);
}

WRAP(void, rewind, (FILE * stream))
{
	refresh_stream(stream);
	NEXT(rewind)(stream);
}

#define WRAP_SEEK(name)                                                                  \
	WRAP(int, name, (FILE * stream, long offset, int whence))                        \
	{                                                                                \
		return refresh_stream(stream) ? -1 : NEXT(name)(stream, offset, whence); \
	}

WRAP_SEEK(fseek)
WRAP_SEEK(fseeko)
WRAP_SEEK(fseeko64)
