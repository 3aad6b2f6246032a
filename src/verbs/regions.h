/* Re-registration, prefetch, and null, dma-buf and device memory regions. */
#pragma once

#include "verbs/extensions.h"

void install_region_verbs(const struct extension_site *site);
