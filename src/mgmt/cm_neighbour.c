#include "mgmt/cm_neighbour.h"

#include "mgmt/cm_id.h"

#define CHECK_INTERVAL (5 * MILLISECOND)

static void finish(struct cm *cm, struct cm_id *id, int error)
{
	id->state = error ? CM_ADDRESS_BOUND : CM_ADDRESS_RESOLVED;
	cm_raise(cm, id, error ? EVENT_ADDR_ERROR : EVENT_ADDR_RESOLVED, error);
}

void cm_check_neighbour(struct cm *cm, struct cm_id *id)
{
	int error = cm->ops->find_neighbour(cm, id->device, &id->flow);

	if (error != -EAGAIN)
		finish(cm, id, error);
	else if (cm->now >= id->query_deadline)
		finish(cm, id, -ETIMEDOUT);
	else
		timer_set(&cm->timers, &id->timer, cm->now + CHECK_INTERVAL);
}

void cm_find_neighbour(struct cm *cm, struct cm_id *id, uint32_t timeout_ms)
{
	const struct device *device = &cm->state->devices[id->device];

	if (!adapter_has(&device->adapter, HABIT_RESOLVES_NEIGHBOURS) || !device_on_wire(device) ||
	    gid_is_multicast(&id->flow.dgid) ||
	    state_find_owner(cm->state, id->device, &id->flow.dgid) >= 0) {
		finish(cm, id, 0);
		return;
	}
	id->state = CM_ADDRESS_QUERY;
	id->query_deadline = cm->now + timeout_ms * MILLISECOND;
	cm_check_neighbour(cm, id);
}
