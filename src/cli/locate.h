/* Finds the libraries that `uroce run` depends on. */
#pragma once

#include "base/log.h"

/* The preloaded library that belongs to this program. Returns -ENOENT with the reason. */
int find_library(char *path, size_t size, struct reason *reason);
/* Returns -ENOENT, with the cure, if libibverbs has no rxe provider. */
int check_provider(struct reason *reason);
