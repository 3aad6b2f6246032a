#include "link/capture.h"

#include "link/outlet.h"

bool capture_wants(const struct link *link, unsigned int device)
{
	const struct state *state = link->state;
	uint32_t numbers = load_acquire(&state->capture.devices);
	uint64_t hosts = load_relaxed(&state->capture.hosts);

	return numbers && numbers >> device_number(state, device) & 1 &&
	       (!hosts || hosts & HOST_BIT(state->devices[device].host));
}

bool capture_has_room(struct link *link, uint32_t payload)
{
	const struct capture *capture = &link->state->capture;
	uint32_t lane = load_relaxed(&capture->lane);

	/* A stopped daemon, which cannot say where the capture is, must not stop the traffic. */
	return !load_acquire(&capture->devices) || outlet_accepts(link, lane, payload) ||
	       (outlet_is_opening(link, lane) && outlet_is_overdue(link, lane));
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

	if (outlet_send(link, load_relaxed(&capture->lane), &(struct envelope){ 0 }, FRAME_CAPTURED,
			&record, &(struct gather){ pieces }))
		fetch_add(&capture->left_out, 1);
}
