/* The rings that the other lanes of this host write to. */
#pragma once

#include "link/link.h"

/* One bounded pass over the rings. */
struct inbox_pass {
	struct inlet *inlet; /* in hand, or NULL */
	uint32_t inlets_left;
	uint32_t frames, bytes;
	uint32_t size; /* of the frame that the caller has */
};

/* These two are safe without serialisation. */
bool inbox_has_new_senders(const struct link *link);
bool inbox_waiting(const struct link *link);
void inbox_begin(struct link *link, struct inbox_pass *pass);
/* The next frame, for link_admit(). Each call releases the last; go on until it returns false. */
bool inbox_next(struct link *link, struct inbox_pass *pass, struct transit *transit);
/* Wakes the inlet's sender if it waits for room. */
void inlet_tell_of_room(struct link *link, struct inlet *inlet);
/* How far we have read in that lane's ring. */
uint64_t inbox_position(struct link *link, uint32_t lane);

/* For `uroce capture`: the same for its records. */
struct capture_record {
	uint64_t time;
	const uint8_t *ip_packet;
	uint32_t size;
};

bool inbox_next_captured(struct link *link, struct inbox_pass *pass, struct capture_record *record);

static inline struct frame_ring *inbox_ring(const struct link *link, uint32_t sender)
{
	return (struct frame_ring *)((char *)link->header + frame_ring_offset(sender));
}
