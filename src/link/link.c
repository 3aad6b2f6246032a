#include "link/link.h"

#include "base/fd.h"
#include "base/random.h"
#include "base/robust.h"
#include "base/task.h"
#include "fault/fate.h"
#include "fault/scope.h"
#include "link/sockets.h"
#include "link/stage.h"

int link_create_inbox(struct lane_header **header)
{
	int fd = memory_file("uroce-lane", LANE_FILE_SIZE);

	if (fd < 0)
		return fd;
	*header = memory_map(fd, 0, LANE_FILE_SIZE);
	if (!*header) {
		fd_release(&fd);
		return -ENOMEM;
	}
	(*header)->attention = ATTENTION_ASLEEP;
	(*header)->stamp_secret = random_u64();
	(*header)->pid = getpid();
	(*header)->pid_namespace = task_namespace();
	robust_init(&(*header)->alive);
	return fd;
}

static void find_devices(struct link *link)
{
	struct state *state = link->state;
	bool is_daemon = link->lane == DAEMON_LANE;

	link->host = is_daemon ? NO_HOST : state->lanes[link->lane].host;
	link->first_device = host_first_device(state, link->host);
	link->device_count = host_end_device(state, link->host) - link->first_device;
	link->counters = is_daemon ? state->daemon_counters : link->record->counters;
}

void link_init(struct link *link, const struct link_setup *setup)
{
	link->state = setup->state;
	link->lane = setup->lane;
	link->record = &setup->state->records[setup->lane];
	find_devices(link);
	link->header = setup->header;
	link->now = setup->now;
	link->peers = setup->peers;
	link->shortcuts = setup->shortcuts;
	link->udp.socket = setup->socket;
	link->udp.multicast = -1;
	link->udp.segments = socket_offloads_allowed();
	list_init(&link->open_outlets);
	list_init(&link->stage.free);
	list_init(&link->stage.overtakable);
	list_init(&link->stage.ready);
	link->gsi_faults = (struct fault_cursor){ &link->fault_history, LANE_QPS, GSI_QPN };
	link->multicast_faults =
		(struct fault_cursor){ &link->fault_history, LANE_QPS + 1, MULTICAST_QPN };
	link->inlets_end = link->inlets;
	link->generation = 1;
	link_make_stale(link);
}

static bool all_ports_hear(const struct link *link)
{
	for_each_host_device(device, link->state, link->host) {
		if (!load_relaxed(&device->active))
			return false;
		for (uint32_t i = 0; i < min_u64(device->member_count, MAX_MEMBERS); i++)
			if (member_is_disabled(device, i))
				return false;
	}
	return true;
}

void link_refresh(struct link *link)
{
	const struct state *state = link->state;
	uint32_t cleared;

	link->state_generation = load_acquire(&state->route_generation);
	link_void_routes(link);
	link->intercepting = load_relaxed(&state->intercepting) &&
			     (load_relaxed(&state->capture.devices) ||
			      faults_concern_host(state, link->host, NULL));
	link->takes_all = !(link->intercepting && fate_applies_to_incoming(state->faults)) &&
			  all_ports_hear(link);
	link->by_chance = link->intercepting && fate_takes_chances(state->faults);
	cleared = load_relaxed(&state->faults_cleared);
	if (link->faults_cleared != cleared)
		stage_follow_ended_rules(link);
	link->faults_cleared = cleared;
	link->fault_history.epoch = cleared + load_relaxed(&state->last_fault_id);
}

void link_stop_intercepting(struct link *link)
{
	link->intercepting = link->by_chance = false;
	link->takes_all = all_ports_hear(link);
}

void link_set_attention(struct link *link, enum attention attention)
{
	/* The count lets each sender wake us once for each sleep, whatever other senders do. */
	uint32_t word = ++link->sleeps * ATTENTIONS | attention;

	if (attention == ATTENTION_POLLING)
		store_relaxed(&link->header->attention, word);
	else /* senders write a frame and then read this; we do the reverse */
		exchange(&link->header->attention, word);
}

void link_wire_fds(const struct link *link, int fds[2])
{
	fds[0] = link->udp.socket;
	fds[1] = link->udp.multicast;
}

void link_close_socket(struct link *link)
{
	int socket = exchange(&link->udp.socket, -1);

	fd_release(&socket);
}
