/* Calls that open a path. glibc's inner calls bypass a preload, so each outer one is wrapped. */
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "device/caps.h"
#include "preload/attributes.h"
#include "preload/trees.h"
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

/* Returns the device to open instead of the path, or 0. */
static dev_t prepare(struct place *place, int flags)
{
	if (likely(!place->name))
		return 0;
	attribute_prepare(place);
	return flags & O_DIRECTORY ? 0 : trees_device_number(place->name);
}

static int finish_descriptor(const struct place *place, int fd)
{
	int error = likely(!place->name) || fd < 0 ? 0 : attribute_opened(place, fd);

	if (!error)
		return fd;
	raw_close(fd);
	return (int)to_libc(error);
}

static FILE *finish_stream(const struct place *place, FILE *stream)
{
	int error = likely(!place->name) || !stream ? 0 : attribute_opened(place, fileno(stream));

	if (!error)
		return stream;
	fclose(stream);
	errno = -error;
	return NULL;
}

/* `call` opens place.real. */
#define OPEN(directory, call)                                                                  \
	do {                                                                                   \
		struct place place;                                                            \
		dev_t number;                                                                  \
		place_find(&place, directory, path, !(flags & O_NOFOLLOW));                    \
		return finish_descriptor(&place, AT_PLACE(place,                               \
							  (number = prepare(&place, flags))    \
								  ? open_device(number, flags) \
								  : call,                      \
							  -1));                                \
	} while (0)

/* A failed freopen() has closed its stream, so there can be no second try. */
static void find_for_reopening(struct place *place, const char *path)
{
	place_find(place, AT_FDCWD, path, true);
	place_find_through_links(place);
	prepare(place, 0);
}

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
		OPEN(AT_FDCWD, NEXT(open##bits)(place.real, flags, MODE));                         \
	}                                                                                          \
	WRAP(int, openat##bits, (int directory, const char *path, int flags, ...))                 \
	{                                                                                          \
		OPEN(directory, NEXT(openat##bits)(directory, place.real, flags, MODE));           \
	}                                                                                          \
	WRAP(int, __open##bits##_2, (const char *path, int flags))                                 \
	{                                                                                          \
		OPEN(AT_FDCWD, NEXT(__open##bits##_2)(place.real, flags));                         \
	}                                                                                          \
	WRAP(int, __openat##bits##_2, (int directory, const char *path, int flags))                \
	{                                                                                          \
		OPEN(directory, NEXT(__openat##bits##_2)(directory, place.real, flags));           \
	}                                                                                          \
	WRAP(int, creat##bits, (const char *path, mode_t mode))                                    \
	{                                                                                          \
		const int flags = O_WRONLY | O_CREAT | O_TRUNC;                                    \
		OPEN(AT_FDCWD, NEXT(creat##bits)(place.real, mode));                               \
	}                                                                                          \
	WRAP(FILE *, fopen##bits, (const char *path, const char *mode))                            \
	{                                                                                          \
		struct place place;                                                                \
		place_find(&place, AT_FDCWD, path, true);                                          \
		return finish_stream(                                                              \
			&place,                                                                    \
			AT_PLACE(place, (prepare(&place, 0), NEXT(fopen##bits)(place.real, mode)), \
				 NULL));                                                           \
	}                                                                                          \
	WRAP(FILE *, freopen##bits, (const char *path, const char *mode, FILE *stream))            \
	{                                                                                          \
		struct place place;                                                                \
		find_for_reopening(&place, path);                                                  \
		stream = NEXT(freopen##bits)(place.real, mode, stream);                            \
		if (!stream || !place.name)                                                        \
			return stream;                                                             \
		return to_libc(attribute_opened(&place, fileno(stream))) ? NULL : stream;          \
	}

WRAP_OPEN()
WRAP_OPEN(64)

/* libc closes the descriptor without passing our close(). */
WRAP(int, fclose, (FILE * stream))
{
	int fd = load_relaxed(&file_table) ? stream->_fileno : -1;
	struct file *file = file_get(fd);
	int result, saved_errno;

	if (likely(!file))
		return NEXT(fclose)(stream);
	file_closed(fd, fd);
	result = NEXT(fclose)(stream);
	saved_errno = errno;
	file_put(file); /* once the stream's data is written */
	errno = saved_errno;
	return result;
}

/* A stream reads inside libc, so a counter is refreshed when the stream seeks instead. */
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
