/* Commands about the device and its port. */
#pragma once

#include "uapi/uverbs_call.h"

uverbs_handler uverbs_get_context, uverbs_query_device, uverbs_query_port;
