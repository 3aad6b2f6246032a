/* Copies of packets for `uroce capture`, which is a lane like any other. */
#include "link/internal.h"

bool capture_wants(const struct link *link, unsigned int device)
{
	return load_acquire(&link->state->capture.devices) >> device & 1;
}

bool capture_has_room(struct link *link, uint32_t payload)
{
	const struct capture *capture = &link->state->capture;

	return !load_acquire(&capture->devices) ||
	       shm_has_room(link, load_relaxed(&capture->lane), payload);
}

void capture_datagram(struct link *link, const struct flow *flow, uint16_t ip_id,
		      const uint8_t *datagram, uint32_t size)
{
	struct capture *capture = &link->state->capture;
	uint64_t time = clock_read(CLOCK_REALTIME);
	uint8_t headers[MAX_FLOW_HEADER_SIZE];
	struct iovec pieces[] = { { &time, sizeof(time) },
				  { headers, flow_encode(flow, size, ip_id, headers) },
				  { (void *)datagram, size } };
	struct packet record = { .span = 1, .length = sizeof(time) + pieces[1].iov_len + size };

	if (shm_send(link, load_relaxed(&capture->lane),
		     &(struct envelope){ .kind = FRAME_CAPTURED, .flow = flow }, &record,
		     &(struct gather){ pieces }))
		fetch_add(&capture->left_out, 1);
}
