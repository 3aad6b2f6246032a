#include "daemon/early.h"

#include "base/clock.h"
#include "mgmt/cm_receive.h"

#define HOLD_TIME (100 * MILLISECOND)

void early_init(struct early_requests *early, struct cm *cm)
{
	early->cm = cm;
	early->count = 0;
}

bool early_hold(struct early_requests *early, uint64_t now, unsigned int device,
		const struct flow *flow, const uint8_t mad[MAD_SIZE])
{
	struct early_request *request = &early->held[early->count];

	if (early->count == MAX_EARLY_REQUESTS || !cm_lacks_listener(early->cm, device, flow, mad))
		return false;
	*request =
		(struct early_request){ .until = now + HOLD_TIME, .device = device, .flow = *flow };
	memcpy(request->mad, mad, MAD_SIZE);
	early->count++;
	return true;
}

void early_release(struct early_requests *early, uint64_t now)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < early->count; i++) {
		const struct early_request *request = &early->held[i];

		if (now < request->until &&
		    cm_lacks_listener(early->cm, request->device, &request->flow, request->mad))
			early->held[kept++] = *request;
		else
			cm_receive(early->cm, request->device, &request->flow, request->mad);
	}
	early->count = kept;
}

uint64_t early_deadline(const struct early_requests *early)
{
	return early->count ? early->held[0].until : NEVER;
}
