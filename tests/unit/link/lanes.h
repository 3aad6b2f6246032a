/*
 * A few lanes in one process, over a hand-made state and with no daemon and no socket. Nothing here
 * needs cmocka, so a fuzz target uses it too.
 */
#pragma once

#include <assert.h>
#include <sys/eventfd.h>

#include "base/fd.h"
#include "fault/parse.h"
#include "fault/table.h"
#include "link/inbox.h"
#include "link/receive.h"
#include "link/send.h"
#include "link/stage.h"
#include "support/flows.h"

#define LANES 3
#define TEST_MTU KIB

/* It has one QP, whose path leads from the first device to the second. */
struct test_lane {
	struct link *link;
	struct lane_header *header;
	int file, wake, process_file;
	uint32_t number, qpn;
	struct path path;
	struct route route;
	uint32_t lookups; /* of it, by the others */
	int lookup_error; /* what the daemon answers to those */
};

static struct state *state;
static struct test_lane lanes[LANES];
static struct test_lane *const alice = &lanes[0], *const bob = &lanes[1], *const carol = &lanes[2];
static struct peer_files late_answer; /* as things stood when the question was put */
static uint64_t link_time;

static inline struct peer_files files_of(const struct test_lane *lane)
{
	return (struct peer_files){ fd_own_duplicate(lane->file), fd_own_duplicate(lane->wake),
				    fd_own_duplicate(lane->process_file),
				    state->lanes[lane->number].generation };
}

static inline int look_up(struct peer_source *source, uint32_t number, int *pending,
			  struct peer_files *files)
{
	struct test_lane *lane = &lanes[number - 1];

	lane->lookups++;
	if (lane->lookup_error == -EAGAIN && *pending < 0) {
		late_answer = files_of(lane);
		*pending = late_answer.lane;
	}
	if (lane->lookup_error)
		return lane->lookup_error;
	*files = *pending < 0 ? files_of(lane) : late_answer;
	*pending = -1;
	return 0;
}

static inline void lane_end(struct test_lane *lane)
{
	state->lanes[lane->number].generation = 0;
	state_withdraw_routes(state);
	memory_unmap(lane->header, LANE_FILE_SIZE);
	fault_history_free(&lane->link->fault_history);
	memory_unmap(lane->link, sizeof(*lane->link));
	fd_release(&lane->file);
	fd_release(&lane->wake);
	fd_release(&lane->process_file);
}

static inline void lane_begin(struct test_lane *lane)
{
	static struct peer_source daemon = { look_up };
	uint32_t number = lane - lanes + 1;

	*lane = (struct test_lane){
		.link = memory_reserve(sizeof(*lane->link)),
		.wake = fd_own(eventfd(0, EFD_NONBLOCK)),
		.process_file = memory_file("process", sizeof(struct process_file)),
		.number = number,
		.qpn = number << QPN_INDEX_BITS | 7,
		.path = { .flow = sample_flow(true), .socket = -1 },
	};
	lane->file = link_create_inbox(&lane->header);
	assert(lane->link && lane->file >= 0 && lane->wake >= 0 && lane->process_file >= 0);
	lane->header->summaries[0].qpn = lane->route.qpn = lane->qpn;
	link_init(lane->link, &(struct link_setup){ state, number, lane->header, -1, &link_time,
						    &daemon, true });
	stage_start_cursor(lane->link, lane->qpn, number);
	state->lanes[number].generation = ++state->last_generation;
	state_withdraw_routes(state);
}

static inline void lanes_start(void)
{
	struct flow flow = sample_flow(true);

	for (int i = 0; state && i < LANES; i++)
		lane_end(&lanes[i]);
	fd_release_all();
	memory_unmap(state, sizeof(*state));
	state = memory_reserve(sizeof(*state));
	state->device_count = 2;
	state->gid_generation = 1;
	state->lanes_used = LANES + 1;
	for_each_device(device, state) {
		device->active = true;
		device->gids[device->gids_used++].gid =
			device == state->devices ? flow.sgid : flow.dgid;
	}
	link_time = clock_now();
	for (int i = 0; i < LANES; i++)
		lane_begin(&lanes[i]);
}

static inline struct link *refreshed(struct test_lane *lane)
{
	if (link_is_stale(lane->link))
		link_refresh(lane->link);
	return lane->link;
}

static inline struct route *route_between(struct test_lane *from, const struct test_lane *to)
{
	if (!route_is_current(refreshed(from), &from->route) || from->route.dest_qpn != to->qpn)
		route_decide(from->link, &from->route, &from->path, to->qpn, TEST_MTU);
	return &from->route;
}

static inline void impose_rule(const char *text)
{
	struct fault_rule rule;
	struct reason reason;
	int error = fault_rule_parse_among(&state->settings.hosts, text, &rule, &reason);

	assert(!error);
	error = fault_table_add(state, &rule, &reason);
	assert(!error);
}

static inline uint64_t counted(const struct test_lane *lane, unsigned int device,
			       enum counter counter)
{
	return link_counters(lane->link, device)->cells[counter];
}
