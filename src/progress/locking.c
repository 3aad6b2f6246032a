#include "progress/locking.h"

#include "base/fd.h"
#include "fault/scope.h"
#include "progress/settle.h"
#include "progress/transmit.h"
#include "transport/recovery.h"
#include "transport/timing.h"

static void follow_bonds(struct lane *lane, const struct state *state)
{
	for_each_host_device(device, state, lane->engine->client->host) {
		unsigned int index = device_index(state, device),
			     number = device_number(state, index);
		uint32_t generation = load_relaxed(&device->map_generation);

		if (lane->map_generations[number] == generation)
			continue;
		lane->map_generations[number] = generation;
		list_for_each(qp, &lane->qps, struct lane_qp, node) {
			if (qp->qp.path.device == index)
				recovery_on_failover(&qp->qp);
			lane_settle(lane, qp);
		}
	}
}

static void follow_rules(struct lane *lane, struct state *state)
{
	uint32_t cleared = load_relaxed(&state->faults_cleared);

	lane->transport.rules = link_intercepting(&lane->link) ? state->faults : NULL;
	if (lane->faults_cleared == cleared)
		return;
	lane->faults_cleared = cleared;
	list_for_each(qp, &lane->qps, struct lane_qp, node) {
		qp->route.pause_until = 0;
		if (qp->qp.held)
			timing_release(&qp->qp);
		recovery_resume(&qp->qp);
		lane_settle(lane, qp);
	}
}

static bool faults_concern_qp(const struct state *state, const struct lane_qp *qp)
{
	const struct path *path = &qp->qp.path;

	return faults_concern(state, path->device,
			      qp->qp.service.connected ? &path->flow.dgid : NULL);
}

static bool can_be_spared(const struct lane *lane, const struct state *state)
{
	static const union ibv_gid no_peer;

	if (load_relaxed(&state->capture.devices) ||
	    faults_concern_host(state, lane->engine->client->host, &no_peer))
		return false;
	list_for_each(qp, &lane->qps, struct lane_qp, node)
		if (faults_concern_qp(state, qp))
			return false;
	return true;
}

static COLD void follow_devices(struct lane *lane)
{
	struct state *state = lane->engine->client->state;

	link_refresh(&lane->link);
	lane->is_spared = link_intercepting(&lane->link) && can_be_spared(lane, state);
	if (lane->is_spared)
		link_stop_intercepting(&lane->link);
	lane_read_clock(lane);
	lane->transport.now_is_exact = link_has_socket(&lane->link) ||
				       link_intercepting(&lane->link) || !lane->engine->shortcuts ||
				       state->devices[0].member_count || lane->paces;
	follow_rules(lane, state);
	follow_bonds(lane, state);
}

void lane_follow_qp(struct lane *lane, const struct lane_qp *qp)
{
	if (lane->is_spared && faults_concern_qp(lane->engine->client->state, qp))
		follow_devices(lane);
}

void lane_acquire(struct lane *lane)
{
	note_locking();
	lock_take(&lane->lock);
}

/* A poller that spins would otherwise keep those that wait out for ever. */
bool lane_try_acquire(struct lane *lane)
{
	note_locking();
	if (!lock_has_waiters(&lane->lock) && lock_try(&lane->lock))
		return true;
	note_unlocked();
	return false;
}

void lane_prepare(struct lane *lane)
{
	if (link_is_stale(&lane->link))
		follow_devices(lane);
	else if (lane->transport.now_is_exact)
		lane_read_clock(lane);
}

bool lane_acquire_until(struct lane *lane, uint64_t deadline)
{
	note_locking();
	if (lock_try(&lane->lock) || lock_take_until(&lane->lock, deadline))
		return true;
	note_unlocked();
	return false;
}

bool lane_lock_until(struct lane *lane, uint64_t deadline)
{
	if (!lane_acquire_until(lane, deadline))
		return false;
	if (link_is_stale(&lane->link))
		follow_devices(lane);
	lane_read_clock(lane);
	return true;
}

NOINLINE void lane_lock(struct lane *lane)
{
	lane_lock_until(lane, NEVER);
}

static NOINLINE void unlock_and_wake_thread(struct lane *lane)
{
	lane->wakes_thread = false;
	lock_release(&lane->lock);
	eventfd_signal(lane->engine->client->wake_fd);
}

void lane_unlock(struct lane *lane)
{
	if (unlikely(lane->wakes_thread))
		unlock_and_wake_thread(lane);
	else
		lock_release(&lane->lock);
	note_unlocked();
}

NOINLINE void lane_flush_and_unlock(struct lane *lane)
{
	lane_transmit(lane);
	lane_count_use(lane);
	lane_unlock(lane);
}
