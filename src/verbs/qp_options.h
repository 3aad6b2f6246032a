/* A QP's rate limit, and its ECE options. */
#pragma once

#include "verbs/extensions.h"

void install_qp_option_verbs(const struct extension_site *site);
