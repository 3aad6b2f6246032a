#include "progress/lanes.h"

#include "base/fd.h"
#include "link/sockets.h"
#include "progress/observer.h"

#define MAX_PARALLEL_LANES 16
#define MAX_TX_BUDGET MIB
#define DEFAULT_SOCKET_CAPACITY (2 * 212992)

static void init_transport(struct lane *lane, int socket)
{
	struct engine *engine = lane->engine;
	uint32_t capacity = socket < 0 ? DEFAULT_SOCKET_CAPACITY : socket_capacity(socket);

	/*
	 * The peer's buffer is taken to be like ours. The kernel charges a packet about twice its
	 * size, and the budget can be overdrawn by half.
	 */
	lane->transport =
		(struct transport){ .observer = &lane_observer,
				    .keys = &engine->client->file->keys,
				    .binding_lock = &engine->binding_lock,
				    .addresses = engine->addresses,
				    .xrc_table = &engine->xrc_table,
				    .budget.limit = min_u64(capacity / 4, MAX_TX_BUDGET) };
}

static void init_lane(struct lane *lane, struct engine *engine, uint32_t number, int socket)
{
	struct state *state = engine->client->state;

	lane->engine = engine;
	lane->index = engine->lane_count;
	lane->number = number;
	lane->record = &state->records[number];
	init_transport(lane, socket);
	scheduler_init(&lane->scheduler);
	list_init(&lane->notices);
	list_init(&lane->unclocked);
	list_init(&lane->qps);
	list_init(&lane->groups);
	lane->no_cq.cq.failed = true; /* so that no fault raises an event for it */
	lane->timers.heap = lane->heap;
	peer_lookup_init(&lane->lookup, &engine->client->directory);
	link_init(&lane->link,
		  &(struct link_setup){ state, number, lane->header, socket, &lane->transport.now,
					&lane->lookup.source, engine->shortcuts });
	lane_watch_sockets(lane, true);
}

static int register_lane(struct engine *engine, struct lane *lane)
{
	int file_fd = link_create_inbox(&lane->header), number, socket;

	if (file_fd < 0)
		return refuse(-file_fd,
			      "cannot make a ring for a QP: %s; raise `ulimit -n`, `-v` or `-f`",
			      strerror(-file_fd));
	number = client_add_lane(engine->client, file_fd, &socket);
	if (number < 0) {
		fd_release(&file_fd);
		memory_unmap(lane->header, LANE_FILE_SIZE);
		return number;
	}
	init_lane(lane, engine, number, socket);
	return 0;
}

static int build_lane(struct engine *engine, struct lane **result)
{
	struct lane *lane =
		engine->lane_count < MAX_PROCESS_LANES ? memory_reserve(sizeof(*lane)) : NULL;
	int error = lane ? register_lane(engine, lane) : -ENOMEM;

	if (error) {
		memory_unmap(lane, sizeof(*lane));
		return error;
	}
	engine->lanes[lane->index] = *result = lane;
	store_release(&engine->lane_count, lane->index + 1);
	eventfd_signal(engine->client->wake_fd);
	return 0;
}

/* Other threads find a lane through `lane_count` alone. */
static int create_lane(struct engine *engine, struct lane **lane)
{
	int error;

	races_ignore();
	error = build_lane(engine, lane);
	races_heed();
	return error;
}

/* A process can do with one lane, so it takes more only while half of the host's are free. */
static bool may_add_parallel_lane(const struct engine *engine)
{
	uint32_t wanted = clamp_u64(2 * sysconf(_SC_NPROCESSORS_ONLN), 2, MAX_PARALLEL_LANES);

	return engine->lane_count && engine->lane_count < wanted &&
	       !load_relaxed(&engine->client->state->lanes[MAX_LANES / 2].generation);
}

static bool has_room(const struct lane *lane)
{
	return lane && lane->qp_count < LANE_QPS;
}

int lanes_choose(struct engine *engine, struct lane *preferred, struct lane **lane)
{
	*lane = preferred;
	if (has_room(preferred))
		return 0;
	/* An empty lane will do; otherwise a new one, as long as there are processors to use it. */
	for (uint32_t i = 0; i < engine->lane_count; i++) {
		*lane = engine->lanes[i];
		if (!(*lane)->qp_count || (preferred && has_room(*lane)))
			return 0;
	}
	if (may_add_parallel_lane(engine) && !create_lane(engine, lane))
		return 0;
	for (uint32_t i = 0; i < engine->lane_count; i++) {
		*lane = engine->lanes[engine->next_lane++ % engine->lane_count];
		if (has_room(*lane))
			return 0;
	}
	return create_lane(engine, lane);
}
