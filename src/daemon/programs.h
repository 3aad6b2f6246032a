/*
 * The programs that were started on a host. `uroce run --host` puts the host's boot id in their
 * environment and in the name of a descriptor, so /proc shows them even if they have never used a
 * device. Either may get lost: a new process title overwrites the environment.
 */
#pragma once

#include "base/util.h"

#define BOOT_VARIABLE "UROCE_BOOT"

/* Gives this process the descriptor for $UROCE_BOOT, or none, in place of an inherited one. */
void programs_mark_self(void);
/* Whether programs of other hosts hold this socket, and none of the host with this id. */
bool programs_socket_is_foreign(uint64_t boot_id, uint64_t inode);
/* Kills those with this id, and their descendants that have none. Returns how many it found. */
unsigned int programs_kill(uint64_t boot_id, int32_t daemon_pid);
