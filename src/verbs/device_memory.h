/* Allocating device memory, and copying to and from it. */
#pragma once

#include "verbs/extensions.h"

void install_device_memory_verbs(const struct extension_site *site);
uint32_t verbs_dm_handle(const struct ibv_dm *shell);
