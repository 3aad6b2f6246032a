/* Commands for protection domains, memory regions, windows and address handles. */
#pragma once

#include "uapi/uverbs_call.h"

uverbs_handler uverbs_alloc_pd, uverbs_dealloc_pd, uverbs_reg_mr, uverbs_dereg_mr, uverbs_alloc_mw,
	uverbs_dealloc_mw, uverbs_create_ah, uverbs_destroy_ah;
