/* What each status of a work completion means. */
#pragma once

#include <infiniband/verbs.h>

#include "device/counters.h"

#define WC_STATUSES (IBV_WC_TM_RNDV_INCOMPLETE + 1)

struct wc_status_info {
	enum ibv_wc_status status;
	const char *name, *meaning, *advice;
	const char *counters[7]; /* that rise with it, here or at the peer; NULL ends the list */
};

extern const struct wc_status_info wc_statuses[WC_STATUSES];

/* By number, or by name in any case, with or without its prefix. Returns NULL if there is none. */
const struct wc_status_info *wc_status_find(const char *typed);
/* For a misspelt name. Returns NULL if none is close. */
const struct wc_status_info *wc_status_nearest(const char *typed);
