/* Thread domains and parent domains. */
#pragma once

#include "verbs/extensions.h"

void install_domain_verbs(const struct extension_site *site);
