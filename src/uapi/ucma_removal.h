/*
 * An rdma_cm channel after its devices were removed. The daemon has gone with them, so the library
 * gives the events that were still unread, then DEVICE_REMOVAL for each identifier on a device.
 */
#pragma once

#include <sys/types.h>

#include "uapi/ucma_ids.h"

struct ucma_removal {
	bool begun;
	bool owes_error;  /* the channel has no DEVICE_REMOVAL to give, and has yet to say why */
	int peer, events; /* enum cm_handover's descriptors; -1 if the daemon was killed */
	off_t next_event;
};

/* `fd` is the program's end of the channel, here and below. */
void ucma_removal_begin(struct ucma_removal *removal, struct ucma_ids *ids, int fd);
void ucma_removal_end(struct ucma_removal *removal);
/* With no event left, returns -EAGAIN, or -EPIPE if the descriptor is readable for ever. */
int ucma_removal_get_event(struct ucma_removal *removal, struct ucma_ids *ids, int fd,
			   struct rdma_ucm_event_resp *event);
int ucma_removal_destroy_id(struct ucma_removal *removal, struct ucma_ids *ids, int fd,
			    uint32_t handle, struct rdma_ucm_destroy_id_resp *response);
