#include "link/peer.h"

#include "base/robust.h"
#include "base/task.h"
#include "link/inbox.h"
#include "link/outlet.h"

/* Of a live process that has work to do for us. `progress` rises while it does any. */
static enum peer_silence judge_process(const struct link *link, const struct lane_header *peer,
				       uint64_t progress, uint64_t *seen)
{
	bool visible = peer->pid_namespace && peer->pid_namespace == link->header->pid_namespace;
	pid_t thread = load_relaxed(&peer->tid) ? load_relaxed(&peer->tid) : peer->pid;
	enum task_state state = visible ? task_state(peer->pid, thread) : TASK_UNKNOWN;
	bool moved = progress != *seen;

	*seen = progress;
	if (state == TASK_GONE)
		return PEER_IS_SILENT;
	if (state == TASK_UNKNOWN)
		return moved ? PEER_IS_BUSY : PEER_IS_STOPPED;
	return state == TASK_STOPPED ? PEER_IS_STOPPED : PEER_IS_BUSY;
}

enum peer_silence peer_explain_silence(struct link *link, uint32_t peer_qpn, uint64_t sent,
				       uint64_t *seen)
{
	uint32_t lane = qpn_lane(peer_qpn);
	struct outlet *outlet = lane == DAEMON_LANE ? NULL : outlet_find(link, lane);
	const struct qp_summary *peer;
	uint64_t read, answered;

	if (!outlet)
		return PEER_IS_SILENT;
	/* The peer makes each of these steps visible before it undoes the one before. */
	read = load_acquire(&outlet->writer.ring->tail);
	peer = lane_find_summary(outlet->header, peer_qpn);
	answered = peer && qpn_lane(peer->dest_qpn) == link->lane ? load_acquire(&peer->answered_at)
								  : 0;
	if (read >= min_u64(sent, outlet->writer.head) && answered != OWES_ANSWER)
		return answered > inbox_position(link, lane) ? PEER_IS_BUSY : PEER_IS_SILENT;
	if (robust_owner_died(&outlet->header->alive))
		return PEER_IS_SILENT;
	return judge_process(link, outlet->header, read + inbox_position(link, lane), seen);
}
