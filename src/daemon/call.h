/* One request on the control socket, while it is being served. */
#pragma once

#include "control/protocol.h"

#define NO_PROCESS UINT32_MAX

struct call {
	uint32_t process; /* the caller's slot, or NO_PROCESS if it has not attached */
	const struct control_request *request;
	struct control_fds *received; /* closed after the call, unless taken */
	struct control_reply *reply;
	struct control_fds sent; /* go with the reply, and stay open */
	unsigned int host;	 /* that the caller names, as state_choose_host() gives it */
};

int call_take_fd(struct call *call, unsigned int index);
/* Maps a file that came with the request. Returns NULL if it is smaller than `size`. */
void *call_map_fd(const struct call *call, unsigned int index, size_t size);
