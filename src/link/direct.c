#include "link/direct.h"

#include "base/fd.h"
#include "base/robust.h"
#include "base/task.h"
#include "link/count.h"
#include "link/inbox.h"
#include "link/outlet.h"

#define TAIL_SIZE 8
/* A sender that waits for a page looks like one in a frozen cgroup, which would never go on. */
#define LONGEST_PAGE_FAULT SECOND
#define RECHECK_INTERVAL (20 * MICROSECOND)

bool direct_is_useful(struct link *link, const struct route *route)
{
	const struct device *devices = link->state->devices;
	const struct outlet *outlet = route->outlet;
	uint32_t attention = outlet ? load_relaxed(&outlet->header->attention) : 0;

	return attention % ATTENTIONS == ATTENTION_WATCHING && attention != outlet->woken_at &&
	       link->shortcuts && link->takes_all && route->answer_is_sure &&
	       !outlet->forbids_copies && outlet->process && link->header->pid_namespace &&
	       outlet->header->pid_namespace == link->header->pid_namespace &&
	       outlet->header->pid != link->header->pid && !devices[route->device].member_count &&
	       !devices[route->envelope.device].member_count;
}

static bool responder_would_accept(const struct route *route, const struct qp_summary *peer,
				   const struct packet *frame, struct direct_memo *memo)
{
	const struct flow *flow = &route->envelope.flow;
	uint8_t state = load_acquire(&peer->state);
	uint32_t epoch = load_acquire(&peer->epoch);
	/* It has yet to hear of our last direct copy, or else it has executed all that we sent. */
	bool in_sequence = (epoch == memo->epoch && frame->psn == memo->next_psn) ||
			   load_relaxed(&peer->rq_psn) == frame->psn;

	*memo = (struct direct_memo){ epoch, (frame->psn + 1) & PSN_MASK };
	return in_sequence && state == IBV_QPS_RTS && peer->type == IBV_QPT_RC &&
	       peer->device == route->envelope.device && peer->access & IBV_ACCESS_REMOTE_WRITE &&
	       frame->length <= peer->mtu && peer->dest_qpn == route->qpn &&
	       gid_equal(&peer->dgid, &flow->sgid) && gid_equal(&peer->sgid, &flow->dgid);
}

/* Only regions qualify. A window goes by a work request, whose completion could not wait for us. */
static bool resolve_target(struct outlet *outlet, const struct qp_summary *peer,
			   const struct packet *frame, uint64_t *address)
{
	const struct key_entry *entry = key_find(&outlet->process->keys, frame->rkey);

	return entry && key_is_plain_region(entry) &&
	       key_resolve(&outlet->process->keys,
			   &(struct key_request){ frame->rkey, peer->pd, frame->dest_qp,
						  IBV_ACCESS_REMOTE_WRITE, frame->va,
						  frame->length },
			   address) == KEY_OK;
}

static bool copy_across(struct outlet *outlet, uint64_t address, uint32_t length)
{
	uint32_t body = length > TAIL_SIZE ? length - TAIL_SIZE : length;
	/* The last bytes go last, as the responder would place them. */
	struct iovec targets[] = { { u64_to_pointer(address), body },
				   { u64_to_pointer(address + body), length - body } };
	long copied = raw_syscall(SYS_process_vm_writev, outlet->header->pid,
				  &outlet->writer.ring->copy.source, 1UL, targets,
				  body < length ? 2UL : 1UL, 0UL);

	/* Yama or seccomp may forbid it. Any other failure shows itself on the ordinary way too. */
	outlet->forbids_copies = copied == -EPERM || copied == -ENOSYS || copied == -EACCES;
	return copied == length;
}

static pid_t own_thread(pid_t process)
{
	static THREAD_LOCAL pid_t known_process, thread; /* a forked child inherits these */

	if (unlikely(known_process != process)) {
		known_process = process;
		thread = gettid();
	}
	return thread;
}

/* We announce and then check; the peer withdraws and then revokes. So one sees the other. */
static void announce(struct link *link, struct direct_copy *copy, const struct packet *frame,
		     const struct iovec *source)
{
	store_relaxed(&copy->pid, link->header->pid);
	store_relaxed(&copy->tid, own_thread(link->header->pid));
	store_relaxed(&copy->rkey, frame->rkey);
	store_relaxed(&copy->dest_qpn, frame->dest_qp);
	copy->source.iov_base = source->iov_base;
	store_relaxed(&copy->source.iov_len, frame->length);
	exchange(&copy->serial, (load_relaxed(&copy->serial) + 1) | 1);
}

static bool check_and_copy(const struct route *route, struct direct_memo *memo,
			   const struct packet *frame)
{
	struct outlet *outlet = route->outlet;
	const struct qp_summary *peer = lane_find_summary(outlet->header, frame->dest_qp);
	uint64_t address;

	return peer && responder_would_accept(route, peer, frame, memo) &&
	       robust_is_held(&outlet->header->alive) &&
	       resolve_target(outlet, peer, frame, &address) &&
	       copy_across(outlet, address, frame->length);
}

/* It goes straight to the ring: the bytes have landed, whatever has happened to the port since. */
static void send_notice(struct link *link, const struct route *route, struct packet notice)
{
	struct outlet *outlet = route->outlet;

	notice.placed = true;
	notice.ack_request = false;
	outlet_write(outlet, route->id, &route->envelope, FRAME_PACKETS, &notice, NULL);
	count_frame_sent(route, &notice);
	full_fence();
	if (load_relaxed(&outlet->header->attention) % ATTENTIONS == ATTENTION_ASLEEP)
		outlet_mark_written(link, outlet);
}

bool direct_write(struct link *link, const struct route *route, struct direct_memo *memo,
		  const struct packet *frame, const struct iovec *source)
{
	struct direct_copy *copy = &route->outlet->writer.ring->copy;
	struct direct_memo after = *memo;
	bool copied;

	if (!frame_writer_has_room(&route->outlet->writer, 0))
		return false;
	announce(link, copy, frame, source);
	copied = check_and_copy(route, &after, frame);
	store_release(&copy->serial, load_relaxed(&copy->serial) + 1);
	if (!copied)
		return false;
	*memo = after;
	send_notice(link, route, *frame);
	return true;
}

static struct packet implied_ack(uint32_t qpn, uint32_t psn)
{
	return (struct packet){ .opcode = OP_ACKNOWLEDGE,
				.syndrome = AETH_ACK_UNLIMITED,
				.pkey = DEFAULT_PKEY,
				.span = 1,
				.dest_qp = qpn,
				.psn = psn };
}

void direct_receive_ack(struct link *link, const struct route *route, uint32_t psn,
			struct envelope *envelope, struct transit *ack)
{
	*envelope = (struct envelope){ .flow = { .sgid = route->envelope.flow.dgid,
						 .dgid = route->envelope.flow.sgid },
				       .device = route->device };
	*ack = (struct transit){ .envelope = envelope, .packet = implied_ack(route->qpn, psn) };
	ack->wire_size = packet_wire_size(&ack->packet, &envelope->flow);
	count_received(route->counters, 0, 1, ack->wire_size);
}

void direct_count_ack_sent(struct link *link, const struct transit *notice, uint64_t *qp_counters)
{
	struct packet ack = implied_ack(0, 0);

	count_sent(link_counters(link, notice->envelope->device), qp_counters, 0, 1,
		   packet_wire_size(&ack, &notice->envelope->flow));
}

/*
 * The kernel reads the source's length as the call begins, and a thread stops or sleeps only
 * outside the copy. So a sender that is not running has finished, or will copy nothing.
 */
static bool may_be_copying(const struct direct_copy *copy, uint64_t since)
{
	enum task_state state = task_state(load_relaxed(&copy->pid), load_relaxed(&copy->tid));

	if (state == TASK_UNINTERRUPTIBLE || state == TASK_UNKNOWN)
		return clock_now() < since + LONGEST_PAGE_FAULT;
	return state == TASK_RUNNABLE;
}

static void revoke_copy(struct direct_copy *copy, uint32_t rkey, uint32_t qpn)
{
	uint32_t serial = load_acquire(&copy->serial);
	uint64_t since;

	if (!(serial & 1) ||
	    (load_relaxed(&copy->rkey) != rkey && load_relaxed(&copy->dest_qpn) != qpn))
		return;
	exchange(&copy->source.iov_len, 0);
	since = clock_now();
	while (load_acquire(&copy->serial) == serial && may_be_copying(copy, since))
		raw_syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = RECHECK_INTERVAL }, NULL);
}

void direct_revoke(const struct link *link, uint32_t rkey, uint32_t qpn)
{
	full_fence();
	for (uint32_t word = 0; word < LANE_WORDS; word++) {
		for (uint64_t senders = load_acquire(&link->header->senders[word]); senders;
		     senders &= senders - 1) {
			uint32_t sender = word * 64 + __builtin_ctzll(senders);

			if (sender < MAX_LANES)
				revoke_copy(&inbox_ring(link, sender)->copy, rkey, qpn);
		}
	}
}
