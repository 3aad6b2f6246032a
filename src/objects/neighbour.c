#include "objects/neighbour.h"

#include "base/clock.h"
#include "objects/path.h"

#define TIMEOUT SECOND /* Linux's */
#define FIRST_PAUSE (200 * MICROSECOND)
#define LONGEST_PAUSE (50 * MILLISECOND)

static int ask_daemon(struct context *context, const struct ibv_global_route *route)
{
	struct control_request request = { .op = CONTROL_FIND_NEIGHBOUR,
					   .number = route->sgid_index,
					   .device = context->device_index,
					   .gid = route->dgid };
	struct control_reply reply;
	int error = client_call(&context->process->client, &request, NULL, &reply, NULL);

	return error == -EIO ? 0 : error; /* a dead daemon stops no connection */
}

static int wait_for_answer(struct context *context, const struct ibv_global_route *route)
{
	uint64_t deadline = clock_now() + TIMEOUT, pause = FIRST_PAUSE;

	for (bool last = false;; pause = min_u64(2 * pause, LONGEST_PAUSE)) {
		int error = ask_daemon(context, route);

		if (error != -EAGAIN || last)
			return error == -EAGAIN ? -ETIMEDOUT : error;
		clock_sleep(pause);
		last = clock_now() >= deadline;
	}
}

int neighbour_resolve(struct context *context, const struct ibv_ah_attr *attr)
{
	const struct device *device = context->device;
	const union ibv_gid *peer = &attr->grh.dgid;
	union ibv_gid source;
	int error;

	if (!adapter_has(&device->adapter, HABIT_RESOLVES_NEIGHBOURS) || gid_is_multicast(peer))
		return 0;
	error = path_find_source(device, attr, &source);
	if (error ||
	    state_find_owner(context->process->client.state, context->device_index, peer) >= 0)
		return error;
	if (!device_on_wire(device))
		return refuse(
			ETIMEDOUT,
			"%s: no device here has the address %s; check the peer's GID, or add --netdev IF",
			device->name, gid_format(peer).text);
	error = wait_for_answer(context, &attr->grh);
	if (error)
		log_warn(
			"%s: cannot find the way to %s: %s; check the peer's GID, `ip route get` and `ip neighbour`",
			device->name, gid_format(peer).text,
			error == -ETIMEDOUT ? "the next hop is silent" : strerror(-error));
	return error;
}
