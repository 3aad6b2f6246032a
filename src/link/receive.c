#include "link/receive.h"

#include "link/count.h"
#include "link/stage.h"

static void count_arrival(struct link *link, struct transit *transit)
{
	const struct envelope *envelope = transit->envelope;
	struct counters *counters = link_counters(link, envelope->device);

	transit->wire_size = packet_wire_size(&transit->packet, &envelope->flow);
	count_received(counters, envelope->member, transit->packet.span, transit->wire_size);
	if (unlikely(transit->packet.dest_qp == MULTICAST_QPN))
		count(counters, COUNTER_MULTICAST_RX_PKTS, 1);
}

static bool port_is_deaf(const struct device *device, unsigned int member)
{
	return !load_relaxed(&device->active) ||
	       (member_is_disabled(device, member) &&
		clock_now() < load_relaxed(&device->members[member].deaf_until));
}

static NOINLINE bool passes_at_once(struct link *link, const struct transit *transit)
{
	const struct envelope *envelope = transit->envelope;

	if (transit->packet.placed) /* its effect has happened, whatever came since */
		return true;
	if (port_is_deaf(&link->state->devices[envelope->device], envelope->member))
		return false;
	if (link->intercepting)
		stage_receive(link, transit);
	return !link->intercepting;
}

bool link_admit(struct link *link, struct transit *transit)
{
	if (unlikely(!link->takes_all) && !passes_at_once(link, transit))
		return false;
	count_arrival(link, transit);
	return true;
}

bool link_next_staged(struct link *link, struct transit *transit)
{
	if (!stage_next(link, transit))
		return false;
	count_arrival(link, transit);
	return true;
}
