/*
 * The programs that were started on a host. `uroce run --host` puts the host's boot id in their
 * environment, so /proc shows them even if they have never used a device.
 */
#pragma once

#include "base/util.h"

#define BOOT_VARIABLE "UROCE_BOOT"

/* Kills those with this id, and their descendants that have none. Returns how many it found. */
unsigned int programs_kill(uint64_t boot_id, int32_t daemon_pid);
