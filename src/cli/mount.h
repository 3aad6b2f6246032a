/* `uroce run --mount`: the sysfs tree for programs that make their own system calls. */
#pragma once

#include "base/log.h"

/* Moves this process into a mount namespace of its own, whose /sys has the trees below `root`. */
int mount_sysfs(const char *root, struct reason *reason);
