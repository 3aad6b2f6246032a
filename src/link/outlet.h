/* Our rings in the inboxes of the other lanes of this host. */
#pragma once

#include "link/link.h"

/* The outlet to a live lane, opened on first use. NULL if there is none, or none yet. */
struct outlet *outlet_find(struct link *link, uint32_t lane);
/*
 * Whether to send to that lane now. The answer is yes, and the frame is lost, if the lane is not
 * there or has stopped reading.
 */
bool outlet_accepts(struct link *link, uint32_t lane, uint32_t payload);
/* Whether the daemon has yet to say how that lane is reached. */
bool outlet_is_opening(const struct link *link, uint32_t lane);
/* Whether that has taken so long that the daemon must be stopped. */
bool outlet_is_overdue(const struct link *link, uint32_t lane);
/* Needs room. `route_id` may be 0. Returns -EFAULT if the payload cannot be read. */
int outlet_write(struct outlet *outlet, uint64_t route_id, const struct envelope *envelope,
		 enum frame_kind kind, const struct packet *packet, struct gather *payload);
/* Prepares for frame_write_predicted() on that route. Returns false if the ring is too full. */
bool outlet_make_ready(struct outlet *outlet, uint64_t route_id, const struct envelope *envelope);
/* Has the next flush wake the outlet's lane. */
void outlet_mark_written(struct link *link, struct outlet *outlet);
/* Writes and marks. Returns -ENOBUFS if the ring is full, and -ENOENT if the lane is not there. */
int outlet_send(struct link *link, uint32_t lane, const struct envelope *envelope,
		enum frame_kind kind, const struct packet *packet, struct gather *payload);
/* These wake the readers that sleep: of one open outlet, and of all that are marked. */
void outlet_flush(struct outlet *outlet);
void outlets_flush(struct link *link);
/* Closes outlets to the dead and gives back idle rings' pages. Returns whether to call again. */
bool outlets_sweep(struct link *link);
