/* Making lanes, and giving QPs their place in one. */
#include "engine/lane.h"

#include <sys/stat.h>

#include "base/fd.h"
#include "base/races.h"
#include "link/sockets.h"

#define MAX_PARALLEL_LANES 16
#define MAX_SEND_WINDOW MIB
#define DEFAULT_SOCKET_CAPACITY (2 * 212992)

static uint64_t pid_namespace(void)
{
	struct stat namespace = { 0 };

	stat("/proc/thread-self/ns/pid", &namespace);
	return namespace.st_ino;
}

static void init_lane(struct lane *lane, struct process *process, int socket)
{
	uint32_t capacity = socket < 0 ? DEFAULT_SOCKET_CAPACITY : socket_capacity(socket);

	pthread_mutex_init(&lane->lock, NULL);
	lane->process = process;
	lane->index = process->lane_count;
	lane->dormant = true;
	/*
	 * The peer's buffer is taken to be like ours. The kernel charges a packet about twice its
	 * size, and the window can overshoot by half.
	 */
	lane->transport =
		(struct transport){ .ops = &lane_transport_ops,
				    .keys = &process->file->keys,
				    .binding_lock = &process->binding_lock,
				    .intercepting = &process->state->intercepting,
				    .window.limit = min_u64(capacity / 4, MAX_SEND_WINDOW) };
	list_init(&lane->responders);
	list_init(&lane->datagram_senders);
	list_init(&lane->busy_lines);
	list_init(&lane->groups);
	lane->timers.heap = lane->heap;
}

/* The daemon cannot tell that descriptors did not arrive, and would keep the lane for us. */
static int check_room_for_socket(const struct process *process)
{
	struct control_fds spare = {
		2, { fd_own_duplicate(process->wake_fd), fd_own_duplicate(process->wake_fd) }
	};
	bool room = spare.fds[1] >= 0 || !device_on_wire(&process->state->devices[0]);

	control_fds_release(&spare);
	return room ? 0 : refuse(EMFILE, "out of file descriptors; raise `ulimit -n`");
}

static int register_lane(struct process *process, struct lane *lane, struct lane_header *header)
{
	struct control_reply reply;
	struct control_fds received;
	int error = check_room_for_socket(process);

	if (error)
		return error;
	header->pid = getpid();
	header->pid_namespace = pid_namespace();
	error = process_call(
		process, &(struct control_request){ .op = CONTROL_ADD_LANE, .number = NEW_SLOT },
		&(struct control_fds){ 1, { lane->file_fd } }, &reply, &received);
	if (error)
		return error;
	if (process->port_keeper < 0)
		process->port_keeper = received.fds[1];
	else
		fd_release(&received.fds[1]);
	init_lane(lane, process, received.fds[0]);
	link_init(&lane->link, &lane_link_ops, process->state, reply.number, header,
		  received.fds[0], &lane->transport.now);
	lane_update_watch(lane);
	return 0;
}

static int build_lane(struct process *process, struct lane **result)
{
	struct lane *lane =
		process->lane_count < MAX_PROCESS_LANES ? memory_reserve(sizeof(*lane)) : NULL;
	struct lane_header *header = NULL;
	int error;

	if (!lane)
		return -ENOMEM;
	lane->file_fd = link_create_inbox(&header);
	error = lane->file_fd < 0
			? refuse(-lane->file_fd,
				 "cannot make a ring for a QP: %s; raise `ulimit -n`, `-v` or `-f`",
				 strerror(-lane->file_fd))
			: register_lane(process, lane, header);
	if (error) {
		fd_release(&lane->file_fd);
		memory_unmap(header, LANE_FILE_SIZE);
		memory_unmap(lane, sizeof(*lane));
		return error;
	}
	process->lanes[lane->index] = *result = lane;
	store_release(&process->lane_count, lane->index + 1);
	eventfd_signal(process->wake_fd);
	return 0;
}

/* Other threads find a lane through `lane_count` alone. */
static int create_lane(struct process *process, struct lane **lane)
{
	int error;

	races_ignore();
	error = build_lane(process, lane);
	races_heed();
	return error;
}

/* Lanes beyond a process's first are a luxury, so they leave half of all lanes to the others. */
static bool may_add_parallel_lane(const struct process *process)
{
	uint32_t wanted = clamp_u64(2 * sysconf(_SC_NPROCESSORS_ONLN), 2, MAX_PARALLEL_LANES);

	return process->lane_count && process->lane_count < wanted &&
	       !load_relaxed(&process->state->lanes[MAX_LANES / 2].generation);
}

static bool has_room(const struct lane *lane)
{
	return lane && lane->qp_count < LANE_QPS;
}

int lane_choose(struct process *process, struct lane *preferred, struct lane **lane)
{
	*lane = preferred;
	if (has_room(preferred))
		return 0;
	/* An empty lane will do; otherwise a new one, as long as there are processors to use it. */
	for (uint32_t i = 0; i < process->lane_count; i++) {
		*lane = process->lanes[i];
		if (!(*lane)->qp_count || (preferred && has_room(*lane)))
			return 0;
	}
	if (may_add_parallel_lane(process) && !create_lane(process, lane))
		return 0;
	for (uint32_t i = 0; i < process->lane_count; i++) {
		*lane = process->lanes[process->next_lane++ % process->lane_count];
		if (has_room(*lane))
			return 0;
	}
	return create_lane(process, lane);
}

void lanes_quiesce(struct process *process)
{
	for (uint32_t i = 0; i < process->lane_count; i++) {
		lane_lock(process->lanes[i]);
		link_wait_for_copies(&process->lanes[i]->link);
		lane_leave(process->lanes[i], false);
	}
}

void lane_add_qp(struct lane *lane, struct qp_object *object)
{
	struct lane_header *header = lane->link.header;
	struct lane_record *record = lane->link.record;
	uint32_t slot = lane->free_summary_count ? lane->free_summaries[--lane->free_summary_count]
						 : header->summaries_used;
	struct qp *qp = &object->qp;
	uint32_t index;

	do
		index = record->next_qp_index++ % LANE_QPS;
	while (lane->qps[index]);
	lane->qps[index] = object;
	lane->qp_count++;
	object->lane = lane;
	object->summary = &header->summaries[slot];
	object->faults = &lane->fault_cursors[slot];
	if (load_relaxed(&lane->link.state->last_fault_id)) /* otherwise its page stays untouched */
		memset(object->faults, 0, sizeof(*object->faults));
	/* An epoch of zero means none, and a slot's next QP must not repeat its last one's. */
	*object->summary =
		(struct qp_summary){ .device = qp->path.device,
				     .type = qp->type,
				     .epoch = object->summary->epoch + 1,
				     .pd = qp->pd,
				     .srq = object->srq ? object->srq->object.handle : 0 };
	qp->transport = &lane->transport;
	qp->counters = object->summary->counters;
	qp->port_counters = link_counters(&lane->link, qp->path.device);
	qp->qpn = lane->link.lane << QPN_INDEX_BITS | index;
	store_relaxed(&header->summary_of[index], slot);
	store_release(&object->summary->qpn, qp->qpn);
	store_release(&header->summaries_used, max_u64(header->summaries_used, slot + 1));
}

void lane_remove_qp(struct qp_object *object)
{
	struct lane *lane = object->lane;

	store_release(&object->summary->qpn, 0);
	link_wait_for_copies(&lane->link);
	list_remove(&object->requesting);
	list_remove(&object->responding);
	timer_cancel(&lane->timers, &object->timer);
	lane->qps[qpn_index(object->qp.qpn)] = NULL;
	lane->qp_count--;
	lane->free_summaries[lane->free_summary_count++] =
		object->summary - lane->link.header->summaries;
}

void lane_publish_qp(struct qp_object *object)
{
	struct qp_summary *summary = object->summary;
	const struct qp *qp = &object->qp;

	/* Changes that a direct copy must obey are followed by a wait for the copies under way. */
	fetch_add(&summary->epoch, 1);
	summary->member = qp->path.affinity.member;
	summary->turn = qp->path.affinity.turn;
	summary->access = qp->attr.qp_access_flags;
	summary->mtu = qp->mtu;
	summary->dest_qpn = qp->attr.dest_qp_num;
	summary->sgid = qp->path.flow.sgid;
	summary->dgid = qp->path.flow.dgid;
	store_relaxed(&summary->rq_psn, qp->responder.expected_psn);
	store_release(&summary->state, qp->state);
	object->direct_epoch = 0;
}
