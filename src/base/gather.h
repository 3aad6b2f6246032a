/* A cursor over scattered source bytes. */
#pragma once

#include <sys/uio.h>

#include "base/util.h"

/* Reading uses up the vector, which must hold as many bytes as are read. */
struct gather {
	struct iovec *next;
};

/* One over a single buffer, for the rest of the enclosing block. */
#define GATHER(bytes, length) (&(struct gather){ &(struct iovec){ (void *)(bytes), length } })

/* Passes over bytes of the current piece. */
static inline void gather_skip(struct gather *gather, size_t length)
{
	struct iovec *piece = gather->next;

	piece->iov_base = (char *)piece->iov_base + length;
	piece->iov_len -= length;
	gather->next += !piece->iov_len;
}

/* Returns -EFAULT if the source is not readable. */
int gather_read(struct gather *gather, void *to, size_t length);
