/* read(), write() and ioctl() on our descriptors. */
#include <pthread.h>
#include <stdarg.h>

#include "preload/interfaces.h"
#include "preload/wrap.h"
#include "uapi/uapi.h"

#define NOT_HANDLED (-ERESTART)

static void put_file(void *file)
{
	file_put(file);
}

/* A thread may be cancelled while one of these blocks. */
static NOINLINE ssize_t write_file(int fd, const void *buffer, size_t length)
{
	struct file *file = file_get(fd);
	volatile ssize_t result = NOT_HANDLED;

	pthread_cleanup_push(put_file, file);
	if (file && file->ops->write)
		result = file->ops->write(file, fd, buffer, length);
	pthread_cleanup_pop(true);
	return result;
}

/* A negative `offset` is the descriptor's own. */
static NOINLINE ssize_t read_file(int fd, void *buffer, size_t length, off_t offset)
{
	struct file *file = file_get(fd);
	volatile ssize_t result = NOT_HANDLED;

	pthread_cleanup_push(put_file, file);
	if (file && file->ops->read)
		result = file->ops->read(file, fd, buffer, length);
	else if (file && file->ops->refresh &&
		 (offset < 0 ? lseek(fd, 0, SEEK_CUR) : offset) == 0 && file->ops->refresh(file))
		result = -EIO;
	pthread_cleanup_pop(true);
	return result;
}

WRAP(ssize_t, write, (int fd, const void *buffer, size_t length))
{
	ssize_t result = file_peek(fd) ? write_file(fd, buffer, length) : NOT_HANDLED;

	return result == NOT_HANDLED ? NEXT(write)(fd, buffer, length) : to_libc(result);
}

#define WRAP_READ(name, parameters, arguments, offset)                                       \
	WRAP(ssize_t, name, parameters)                                                      \
	{                                                                                    \
		ssize_t result =                                                             \
			file_peek(fd) ? read_file(fd, buffer, length, offset) : NOT_HANDLED; \
		return result == NOT_HANDLED ? NEXT(name) arguments : to_libc(result);       \
	}

WRAP_READ(read, (int fd, void *buffer, size_t length), (fd, buffer, length), -1)
WRAP_READ(__read_chk, (int fd, void *buffer, size_t length, size_t room),
	  (fd, buffer, length, room), -1)
WRAP_READ(pread, (int fd, void *buffer, size_t length, off_t at), (fd, buffer, length, at), at)
WRAP_READ(pread64, (int fd, void *buffer, size_t length, off_t at), (fd, buffer, length, at), at)
WRAP_READ(__pread_chk, (int fd, void *buffer, size_t length, off_t at, size_t room),
	  (fd, buffer, length, at, room), at)
WRAP_READ(__pread64_chk, (int fd, void *buffer, size_t length, off_t at, size_t room),
	  (fd, buffer, length, at, room), at)

WRAP(int, ioctl, (int fd, unsigned long request, ...))
{
	struct file *file = file_get(fd);
	int result = -ENOTTY;
	va_list arguments;
	void *argument;

	va_start(arguments, request);
	argument = va_arg(arguments, void *);
	va_end(arguments);
	if (file && file->ops->ioctl)
		result = file->ops->ioctl(file, request, argument);
	else
		result = interface_ioctl(fd, request, argument);
	file_put(file);
	return result == -ENOTTY ? NEXT(ioctl)(fd, request, argument) : (int)to_libc(result);
}
