/* A cursor over scattered source bytes. */
#pragma once

#include <sys/uio.h>

#include "base/util.h"

/* Reading uses up the vector, which must hold as many bytes as are read. */
struct gather {
	struct iovec *next;
};

/* Returns -EFAULT if the source is not readable. */
int gather_read(struct gather *gather, void *to, size_t length);
