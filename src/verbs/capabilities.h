/* Adds the extensions to what ibv_query_device_ex() says, so that only a context with them does. */
#pragma once

#include "verbs/extensions.h"

void install_capabilities(const struct extension_site *site);
