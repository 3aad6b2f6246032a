/*
 * A WRITE to a program that only watches its memory would have to wake that program's thread, on
 * a processor that the program is spinning on. Instead the sender makes the responder's checks
 * itself and copies the bytes across. A frame without payload follows, so that the responder's
 * sequence and counters advance as they would have, and both ends count the ACK.
 */
#include <linux/futex.h>
#include <sys/uio.h>

#include "base/fd.h"
#include "base/robust.h"
#include "engine/lane.h"

#define TAIL_SIZE 8
/* A stream is faster through the ring, so only this many unanswered WRITEs in a row go directly. */
#define MAX_STREAK 4
#define STREAK_GAP (20 * MICROSECOND)

static struct packet implied_ack(const struct qp *qp, uint32_t psn)
{
	return (struct packet){ .opcode = OP_ACKNOWLEDGE,
				.syndrome = AETH_ACK_UNLIMITED,
				.pkey = DEFAULT_PKEY,
				.span = 1,
				.dest_qp = qp->qpn,
				.psn = psn & PSN_MASK };
}

/* The kernel clears the owner when the thread ends, which exec does before the memory changes. */
static bool is_alive(struct lane_header *header)
{
	uint32_t word = load_relaxed((uint32_t *)&header->alive);

	return word & FUTEX_TID_MASK && !(word & FUTEX_OWNER_DIED);
}

static bool responder_would_accept(struct qp_object *object, const struct qp_summary *peer,
				   const struct packet *frame, uint32_t *epoch)
{
	const struct qp *qp = &object->qp;
	uint8_t state = load_acquire(&peer->state);

	*epoch = load_acquire(&peer->epoch);
	/* It has yet to hear of our last direct copy, or else it has executed all that we sent. */
	if (!(*epoch == object->direct_epoch && frame->psn == object->direct_psn) &&
	    load_relaxed(&peer->rq_psn) != frame->psn)
		return false;
	return state == IBV_QPS_RTS && peer->type == IBV_QPT_RC && peer->device == qp->path.owner &&
	       peer->access & IBV_ACCESS_REMOTE_WRITE && frame->length <= peer->mtu &&
	       peer->dest_qpn == qp->qpn && gid_equal(&peer->dgid, &qp->path.flow.sgid) &&
	       gid_equal(&peer->sgid, &qp->path.flow.dgid);
}

static ssize_t copy_across(pid_t pid, uint64_t address, const struct gather *payload,
			   uint32_t length)
{
	uint32_t body = length > TAIL_SIZE ? length - TAIL_SIZE : length, pieces = 0;
	/* The last bytes go last, as the responder would place them. */
	struct iovec targets[] = { { u64_to_pointer(address), body },
				   { u64_to_pointer(address + body), length - body } };

	for (size_t covered = 0; covered < length; pieces++)
		covered += payload->next[pieces].iov_len;
	return raw_syscall(SYS_process_vm_writev, pid, payload->next, (unsigned long)pieces,
			   targets, body < length ? 2UL : 1UL, 0UL);
}

static bool check_and_copy(struct qp_object *object, struct outlet *outlet,
			   const struct packet *frame, const struct gather *payload)
{
	const struct qp_summary *peer = lane_find_summary(outlet->header, frame->dest_qp);
	uint64_t address;
	uint32_t epoch;
	ssize_t copied;

	if (!peer || !responder_would_accept(object, peer, frame, &epoch) ||
	    !is_alive(outlet->header) ||
	    key_resolve(&outlet->process->keys,
			&(struct key_request){ frame->rkey, peer->pd, frame->dest_qp,
					       IBV_ACCESS_REMOTE_WRITE, frame->va, frame->length },
			&address) != KEY_OK)
		return false;
	copied = copy_across(outlet->header->pid, address, payload, frame->length);
	/* Yama or seccomp may forbid it. Any other failure shows itself on the ordinary way too. */
	outlet->forbids_copies = copied == -EPERM || copied == -ENOSYS || copied == -EACCES;
	if (copied != frame->length)
		return false;
	object->direct_epoch = epoch;
	object->direct_psn = (frame->psn + 1) & PSN_MASK;
	return true;
}

static bool is_streaming(struct qp_object *object)
{
	uint64_t now = clock_now();

	if (object->qp.responder.msn != object->streak_msn ||
	    now - object->streak_time > STREAK_GAP)
		object->streak = 0;
	object->streak_msn = object->qp.responder.msn;
	object->streak_time = now;
	return ++object->streak > MAX_STREAK;
}

static struct outlet *find_watching_peer(struct qp_object *object, const struct packet *frame)
{
	const struct qp *qp = &object->qp;
	struct link *link = &object->lane->link;
	const struct device *devices = link->state->devices;
	struct outlet *outlet;

	/* With anything else in flight, the copy could overtake it. */
	if (qp->requester.unacked_psn != qp->requester.new_psn || frame->span != 1 ||
	    !frame->length || !path_is_local(&qp->path) || load_relaxed(&link->state->intercepting))
		return NULL;
	outlet = link_outlet(link, qpn_lane(frame->dest_qp));
	if (!outlet || load_relaxed(&outlet->header->attention) != ATTENTION_WATCHING ||
	    outlet->forbids_copies || !outlet->process ||
	    outlet->header->pid_namespace != link->header->pid_namespace ||
	    outlet->header->pid == link->header->pid || is_streaming(object) ||
	    !frame_writer_has_room(&outlet->writer, frame->length))
		return NULL;
	return devices[qp->path.device].active && devices[qp->path.owner].active &&
			       !devices[qp->path.device].member_count &&
			       !devices[qp->path.owner].member_count
		       ? outlet
		       : NULL;
}

bool direct_write(struct qp_object *object, const struct packet *frame,
		  const struct gather *payload)
{
	struct outlet *outlet = find_watching_peer(object, frame);
	struct link *link = &object->lane->link;
	struct qp *qp = &object->qp;
	struct packet notice;

	if (!outlet)
		return false;
	/* The peer takes this lock after it withdraws a key or a QP, and so waits for our copy. */
	robust_lock(&outlet->writer.ring->copying);
	object->ack_implied = check_and_copy(object, outlet, frame, payload);
	pthread_mutex_unlock(&outlet->writer.ring->copying);
	if (!object->ack_implied)
		return false;
	notice = *frame;
	notice.placed = true;
	notice.ack_request = false;
	link_send(link, &(struct sender){ .qpn = qp->qpn, .counters = qp->counters }, &qp->path,
		  &notice, NULL);
	full_fence();
	if (load_relaxed(&outlet->header->attention) == ATTENTION_ASLEEP)
		list_append(&link->written_outlets, &outlet->written);
	return true;
}

void direct_acknowledge(struct qp_object *object)
{
	struct qp *qp = &object->qp;
	struct packet ack = implied_ack(qp, object->direct_psn - 1);
	struct flow flow = { .sgid = qp->path.flow.dgid, .dgid = qp->path.flow.sgid };

	object->ack_implied = false;
	link_count_implied(&object->lane->link, &qp->path, &ack, true, NULL);
	lane_deliver(object, &ack, &flow);
}

void direct_count_ack_sent(struct qp_object *object)
{
	struct packet ack = implied_ack(&object->qp, 0);

	link_count_implied(&object->lane->link, &object->qp.path, &ack, false, object->qp.counters);
}
