/* Commands for completion queues, their channels, and shared receive queues. */
#pragma once

#include "uapi/uverbs_call.h"

uverbs_handler uverbs_create_comp_channel, uverbs_create_cq, uverbs_resize_cq, uverbs_destroy_cq,
	uverbs_req_notify_cq, uverbs_create_srq, uverbs_create_xsrq, uverbs_modify_srq,
	uverbs_query_srq, uverbs_destroy_srq;
