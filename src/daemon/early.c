/*
 * Connection requests that arrive before their listener.
 *
 * Many servers tell the client where to connect, and only then listen. On hardware the client's
 * address resolution hides that race; ours is too quick. So a request that has no listener waits
 * a moment for one before it is refused.
 */
#include "daemon/internal.h"

#define PATIENCE (100 * MILLISECOND)

bool early_hold(struct daemon *daemon, unsigned int device, const struct flow *flow,
		const uint8_t mad[MAD_SIZE])
{
	struct early_request *request = &daemon->early[daemon->early_count];

	if (daemon->early_count == MAX_EARLY_REQUESTS ||
	    !cm_lacks_listener(&daemon->cm, device, flow, mad))
		return false;
	*request = (struct early_request){ .until = daemon->now + PATIENCE,
					   .device = device,
					   .flow = *flow };
	memcpy(request->mad, mad, MAD_SIZE);
	daemon->early_count++;
	return true;
}

void early_release(struct daemon *daemon)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < daemon->early_count; i++) {
		const struct early_request *request = &daemon->early[i];

		if (daemon->now < request->until &&
		    cm_lacks_listener(&daemon->cm, request->device, &request->flow, request->mad))
			daemon->early[kept++] = *request;
		else
			cm_receive(&daemon->cm, request->device, &request->flow, request->mad);
	}
	daemon->early_count = kept;
}

uint64_t early_deadline(const struct daemon *daemon)
{
	return daemon->early_count ? daemon->early[0].until : NEVER;
}
