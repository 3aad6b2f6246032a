/*
 * A host's interfaces, one for each adapter. Their addresses are really the loopback interface's,
 * which libfabric and others refuse to use. So each has a name of its own, but that one's index.
 */
#pragma once

#include "base/util.h"

/* Returns -ENOTTY unless the request reads a property of one of them. */
int interface_ioctl(int fd, unsigned long request, void *argument);
