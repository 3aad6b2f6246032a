/* The daemon's supply of file descriptors. */
#pragma once

#include "base/log.h"

/* Whether only those are left that commands and the daemon's own work need. */
bool descriptors_are_short(void);
/* Gives the cause and the cure, and returns -EMFILE. */
int descriptors_exhausted(struct reason *reason);
