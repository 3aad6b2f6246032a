#include "progress/engine.h"

#include <sys/epoll.h>

#include "base/fd.h"
#include "base/text.h"
#include "link/direct.h"
#include "link/send.h"
#include "link/stage.h"
#include "progress/locking.h"
#include "progress/settle.h"
#include "progress/thread.h"
#include "progress/transmit.h"

#define EXIT_PATIENCE (50 * MILLISECOND)
#define PAUSE_PATIENCE (100 * MILLISECOND)

int engine_start(struct engine *engine, struct client *client,
		 bool (*on_change)(struct engine *engine))
{
	int error;

	engine->client = client;
	engine->on_change = on_change;
	engine->xrc_table.process = client->slot;
	pthread_mutex_init(&engine->moderation_lock, NULL);
	list_init(&engine->moderated_cqs);
	engine->waits_for_stopped = text_switch("UROCE_WAIT_FOR_STOPPED", false);
	engine->shortcuts = text_switch("UROCE_SHORTCUTS", true);
	engine->epoll_fd = fd_own(epoll_create1(EPOLL_CLOEXEC));
	engine->addresses = memory_reserve(MAX_HANDLES * sizeof(void *));
	if (engine->epoll_fd < 0)
		error = refuse(EMFILE, "out of file descriptors; raise `ulimit -n`");
	else if (!engine->addresses)
		error = refuse(ENOMEM, "out of address space; raise `ulimit -v`");
	else
		error = thread_start(engine);
	if (error) {
		fd_release(&engine->epoll_fd);
		memory_unmap(engine->addresses, MAX_HANDLES * sizeof(void *));
	}
	return error;
}

void engine_quiesce(struct engine *engine)
{
	for (uint32_t i = 0; i < engine_lane_count(engine); i++) {
		lane_acquire(engine->lanes[i]);
		lane_unlock(engine->lanes[i]);
	}
}

void engine_set_address(struct engine *engine, uint32_t handle, struct address *address)
{
	store_release(&engine->addresses[handle], address);
	if (!address)
		engine_quiesce(engine);
}

void engine_revoke_copies(struct engine *engine, uint32_t key)
{
	for (uint32_t i = 0; i < engine_lane_count(engine); i++)
		direct_revoke(&engine->lanes[i]->link, key, 0);
}

void engine_withdraw_key(struct engine *engine, uint32_t key)
{
	engine_quiesce(engine);
	engine_revoke_copies(engine, key);
}

/* A lane's holder may be this very thread, or be waiting for the lock that free() holds. */
uint32_t engine_pause(struct engine *engine)
{
	uint64_t deadline = thread_holds_locks() ? 0 : clock_now() + PAUSE_PATIENCE;
	uint32_t paused = 0;

	for (uint32_t i = 0; i < engine_lane_count(engine); i++)
		if (lane_acquire_until(engine->lanes[i], deadline))
			paused |= 1U << i;
	return paused;
}

void engine_resume(struct engine *engine, uint32_t paused)
{
	struct lane *lane;

	for_each_lane(lane, engine, paused)
		lane_unlock(lane);
}

bool engine_has_connections(const struct engine *engine)
{
	for (uint32_t i = 0; i < engine_lane_count(engine); i++) {
		const struct lane_header *header = engine->lanes[i]->header;

		for (uint32_t slot = 0; slot < load_acquire(&header->summaries_used); slot++) {
			const struct qp_summary *qp = &header->summaries[slot];

			if (load_acquire(&qp->qpn) && qp->type != IBV_QPT_UC &&
			    qp->type != IBV_QPT_UD && load_relaxed(&qp->state) == IBV_QPS_RTS)
				return true;
		}
	}
	return false;
}

/* What a fault holds back is on the path already, and would outlive its sender. */
static void release_held_packets(struct lane *lane)
{
	struct link *link = &lane->link;

	for (uint64_t end = lane->transport.now + EXIT_PATIENCE;
	     link_deadline(link) < end && lane->transport.now < end;) {
		clock_sleep(link_deadline(link) - min_u64(link_deadline(link), clock_now()));
		lane->transport.now = clock_now();
		stage_expire(link);
		link_flush(link);
	}
}

void engine_flush(struct engine *engine)
{
	for (uint32_t i = 0; i < engine_lane_count(engine); i++) {
		struct lane *lane = engine->lanes[i];

		/* A signal handler may exit while its own thread holds the lock. */
		if (!lane_lock_until(lane, clock_now() + EXIT_PATIENCE))
			continue;
		list_for_each(qp, &lane->qps, struct lane_qp, node)
			lane_land(lane, qp);
		lane_transmit(lane);
		release_held_packets(lane);
		lane_unlock(lane);
	}
}

void engine_close_sockets(struct engine *engine)
{
	for (uint32_t i = 0; i < engine_lane_count(engine); i++) {
		struct lane *lane = engine->lanes[i];

		lane_lock(lane);
		lane_watch_sockets(lane, false);
		link_close_socket(&lane->link);
		lane_watch_sockets(lane, lane->driver != DRIVER_PROGRAM);
		lane_unlock(lane);
	}
}
