/* Commands for queue pairs. */
#pragma once

#include "uapi/uverbs_call.h"

uverbs_handler uverbs_create_qp, uverbs_query_qp, uverbs_modify_qp, uverbs_destroy_qp,
	uverbs_post_send, uverbs_attach_mcast, uverbs_detach_mcast;
