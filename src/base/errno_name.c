#include "base/errno_name.h"

#include <strings.h>

#include "base/text.h"

#define MAX_ERRNO 133
#define NAMED(name)         \
	{                   \
		name, #name \
	}

static const struct {
	int value;
	const char *name;
} names[] = {
	NAMED(EPERM),	     NAMED(ENOENT),	NAMED(ESRCH),		NAMED(EINTR),
	NAMED(EIO),	     NAMED(ENXIO),	NAMED(E2BIG),		NAMED(EBADF),
	NAMED(EAGAIN),	     NAMED(ENOMEM),	NAMED(EACCES),		NAMED(EFAULT),
	NAMED(EBUSY),	     NAMED(EEXIST),	NAMED(ENODEV),		NAMED(EINVAL),
	NAMED(ENFILE),	     NAMED(EMFILE),	NAMED(ENOTTY),		NAMED(ENOSPC),
	NAMED(EPIPE),	     NAMED(ERANGE),	NAMED(EDEADLK),		NAMED(ENOSYS),
	NAMED(ENODATA),	     NAMED(ETIME),	NAMED(ENOLINK),		NAMED(EPROTO),
	NAMED(EOVERFLOW),    NAMED(EMSGSIZE),	NAMED(EPROTONOSUPPORT), NAMED(EOPNOTSUPP),
	NAMED(EAFNOSUPPORT), NAMED(EADDRINUSE), NAMED(EADDRNOTAVAIL),	NAMED(ENETDOWN),
	NAMED(ENETUNREACH),  NAMED(ENETRESET),	NAMED(ECONNABORTED),	NAMED(ECONNRESET),
	NAMED(ENOBUFS),	     NAMED(EISCONN),	NAMED(ENOTCONN),	NAMED(ETIMEDOUT),
	NAMED(ECONNREFUSED), NAMED(EHOSTDOWN),	NAMED(EHOSTUNREACH),	NAMED(EALREADY),
	NAMED(EINPROGRESS),  NAMED(EREMOTEIO),	NAMED(ECANCELED),	NAMED(ENOTSUP),
	NAMED(EWOULDBLOCK),
};

const char *errno_name(int error)
{
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i].value == error)
			return names[i].name;
	return NULL;
}

int errno_parse(const char *text)
{
	uint64_t number;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcasecmp(names[i].name, text))
			return names[i].value;
	return text_to_integer(text, MAX_ERRNO, &number) || !number ? -EINVAL : (int)number;
}
