/* The device's clock, completion timestamps and CQ moderation. */
#pragma once

#include "verbs/extensions.h"

#define TIMESTAMP_FLAGS \
	(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)

void install_timing_verbs(const struct extension_site *site);
/* For a CQ that was created with them. */
void verbs_add_timestamps(struct ibv_cq_ex *shell);
