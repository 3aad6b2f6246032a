/* Which paths are ours, and where they really are. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/util.h"

/* A quick test: if it fails, the path is not ours. */
static inline bool path_may_be_ours(const char *path)
{
	return unlikely(path && path[0] == '/' && (path[1] == 's' || path[1] == 'd'));
}

/* Likewise. It may be relative to one of our directories, and so show no more than a name. */
bool path_may_be_counter(const char *path);
/* Returns the path itself, or its counterpart in the state directory. */
const char *path_redirect(const char *path, char buffer[PATH_MAX]);
/* The reverse, in place. */
void path_restore(char *path);
/* The number of the character device that the path names, or 0. */
dev_t path_device_number(const char *path);
/* Whether the path names a port's lifespan file, by our directories' own names. */
bool path_is_lifespan(const char *path);
/* Whether an open file is one of our counters. */
bool path_is_counter(const char *path, int fd);
