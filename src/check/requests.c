/*
 * A program that has heard from its peer since it posted a request may know by that reply that the
 * request has arrived. A retransmission could only be discarded then, so we blame it for nothing.
 */
#include "check/requests.h"

#include <inttypes.h>
#include <stdio.h>

#include "check/checksum.h"
#include "check/completions.h"
#include "check/report.h"
#include "pin/pins.h"
#include "progress/polling.h"
#include "transport/wqe.h"

static uint32_t number_of(const struct qp_watch *watch)
{
	return qp_object_number(watch->qp);
}

static uint64_t writes_received(const struct qp *qp)
{
	return load_relaxed(&qp->counters[COUNTER_RX_WRITE_REQUESTS]) +
	       load_relaxed(&qp->counters[COUNTER_RX_ATOMIC_REQUESTS]);
}

struct heard requests_heard(const struct qp_watch *watch)
{
	const struct qp *qp = qp_transport(watch->qp);

	return (struct heard){ writes_received(qp),
			       qp->receive_cq ? ring_producer(&qp->receive_cq->ring) : 0,
			       qp->receive_queue ? ring_consumer(&qp->receive_queue->ring) : 0 };
}

/* A receive that had completed before the posting is no reply. */
static bool may_be_answered(const struct request *request, uint32_t polled_to)
{
	return (int32_t)(polled_to - request->heard.completions) > 0;
}

bool request_is_in_flight(const struct qp_watch *watch, const struct request *request)
{
	return (request->fetches && request->signalled) ||
	       (!may_be_answered(request, watch->receives_polled_to) &&
		writes_received(qp_transport(watch->qp)) == request->heard.writes);
}

struct request_name request_name(const struct request *request)
{
	struct request_name name;

	snprintf(name.text, sizeof(name.text), "%s (wr_id 0x%" PRIx64 ", %" PRIu64 " bytes)",
		 wqe_name(request->opcode), request->wr_id, request->length);
	return name;
}

static bool intersect(struct ibv_sge a, struct ibv_sge b)
{
	return a.length && b.length && (a.addr - b.addr < b.length || b.addr - a.addr < a.length);
}

/* Regions with an iova may have one address for different memory, and a null region has none. */
static struct ibv_sge in_memory(struct ibv_sge sge)
{
	const struct key_entry *region = key_find(&current_process->client.file->keys, sge.lkey);

	if (region && region->kind == KEY_NULL_MR)
		sge.length = 0;
	else if (region)
		sge.addr += load_relaxed(&region->address) - load_relaxed(&region->iova);
	return sge;
}

static bool overlap(const struct ibv_sge *these, uint32_t count, bool is_inline,
		    const struct request *request)
{
	for (const struct ibv_sge *a = these; a < these + count; a++)
		for (const struct ibv_sge *b = request->sges; b < request->sges + request->num_sge;
		     b++)
			if (intersect(*a, *b) &&
			    intersect(is_inline ? *a : in_memory(*a), in_memory(*b)))
				return true;
	return false;
}

/* Returns the first READ or atomic from that index on that writes to any of these entries. */
static const struct request *find_fetch(const struct qp_watch *watch, uint32_t first,
					const struct ibv_sge *sges, uint32_t count, bool is_inline)
{
	const struct request *request;

	if (watch->fetches)
		for_each_request(request, watch, first)
			if (request->fetches && overlap(sges, count, is_inline, request))
				return request;
	return NULL;
}

static int sum_buffers(const struct qp_watch *watch, const struct request *request, uint64_t *sum)
{
	struct key_table *keys = &watch->qp->object.context->process->client.file->keys;

	*sum = 0;
	for (const struct ibv_sge *sge = request->sges; sge < request->sges + request->num_sge;
	     sge++) {
		struct key_request access = { .key = sge->lkey,
					      .pd = qp_transport(watch->qp)->pd,
					      .iova = sge->addr,
					      .length = sge->length };
		struct replacement replacement;
		uint64_t address;

		if (!sge->length)
			continue;
		if (key_resolve(keys, &access, &address) != KEY_OK)
			return -EACCES;
		if ((pins_any_displaced() &&
		     pins_find_replacement(sge->lkey, sge->addr, sge->length, &replacement)) ||
		    checksum_add(sum, u64_to_pointer(address), sge->length))
			return -EFAULT;
	}
	return 0;
}

/* The entries that messages have taken since the posting are still in the queue's memory. */
static bool was_received_into(const struct qp_watch *watch, const struct request *request)
{
	struct receive_queue *queue = qp_transport(watch->qp)->receive_queue;
	bool found = false;

	if (!queue)
		return false;
	spin_lock(&queue->lock);
	for (uint32_t index = request->heard.receives_taken, end = ring_consumer(&queue->ring);
	     index != end && !found; index++) {
		const struct receive_wqe *receive = ring_entry(&queue->ring, index);

		found = queue->ring.producer - index > queue->ring.mask ||
			overlap(receive->sges, receive->num_sge, false, request);
	}
	spin_unlock(&queue->lock);
	return found;
}

static COLD void note_change(struct qp_watch *watch, uint32_t index, bool unmapped)
{
	const struct request *request = watch_request(watch, index);

	/* A direct copy lands before the frame that counts it. */
	polling_catch_up(&watch->qp->send_cq->cq);
	if (!request_is_in_flight(watch, request) || was_received_into(watch, request) ||
	    find_fetch(watch, index + 1, request->sges, request->num_sge, false))
		return;
	check_report(CHECK_BUFFER_CHANGED, &watch->qp->object,
		     BLAME({ "posted", request->posted }, { "found changed", stack_here() }),
		     "The buffer of %s at 0x%" PRIx64
		     " on QP 0x%x %s before the request's completion was polled.",
		     request_name(request).text, request->sges[0].addr, number_of(watch),
		     unmapped ? "was unmapped" : "changed");
}

static void compare_buffers(struct qp_watch *watch, uint32_t index)
{
	struct request *request = watch_request(watch, index);
	uint64_t sum;
	int error;

	if (!request->has_checksum)
		return;
	request->has_checksum = false;
	error = sum_buffers(watch, request, &sum);
	if (error == -EFAULT || (!error && sum != request->checksum))
		note_change(watch, index, error);
}

static void drop_oldest(struct qp_watch *watch)
{
	uint32_t index = watch->requests.consumer++;

	watch->fetches -= watch_request(watch, index)->fetches;
	watch->compared += watch->compared == index;
	watch->fenced += watch->fenced == index;
}

static void report_full_queue(struct qp_watch *watch, const char *outcome)
{
	const struct request *oldest = watch_request(watch, watch->requests.consumer);

	check_report(
		CHECK_SEND_QUEUE_FULL, &watch->qp->object,
		BLAME({ "posted", stack_here() }, { "the oldest was posted", oldest->posted }),
		"A request %s on QP 0x%x, whose max_send_wr of %u is taken up by requests that no polled completion covers. %s",
		outcome, number_of(watch), watch->qp->cap.max_send_wr,
		watch->signalled ? "Poll its send CQ." : "None of them is signalled.");
}

static bool queue_is_full(const struct qp_watch *watch)
{
	return ring_count(&watch->requests) >= max_u64(watch->qp->cap.max_send_wr, 1);
}

/* With a completion to come, a refusal only tells the program to poll. */
void requests_note_refusal(struct qp_watch *watch)
{
	if (queue_is_full(watch) && !watch->signalled)
		report_full_queue(watch, "was refused");
}

static void make_room(struct qp_watch *watch)
{
	if (!queue_is_full(watch))
		return;
	report_full_queue(watch, "was posted");
	watch->overflowed += watch_request(watch, watch->requests.consumer)->signalled;
	drop_oldest(watch);
}

/* Inline data is copied at once, so no fence can hold it back. */
static void check_fence(struct qp_watch *watch, const struct request *request,
			const struct ibv_sge *sges, uint32_t count, bool is_inline)
{
	const struct request *fetch =
		find_fetch(watch, is_inline ? watch->requests.consumer : watch->fenced, sges, count,
			   is_inline);

	if (fetch && request_is_in_flight(watch, fetch))
		check_report(CHECK_MISSING_FENCE, &watch->qp->object,
			     BLAME({ "posted", request->posted },
				   { "the earlier one was posted", fetch->posted }),
			     "On QP 0x%x, %s %s what %s is yet to write.%s", number_of(watch),
			     request_name(request).text,
			     is_inline ? "copies inline" : "has no fence, and reads",
			     request_name(fetch).text,
			     is_inline ? " No fence helps an inline request." : "");
}

/*
 * The next request with the same buffer shows whether that has changed so far, and watches it from
 * then on. That saves a sum, and finds out a program that never polls.
 */
static void take_over_buffer(struct qp_watch *watch, const struct request *request)
{
	uint32_t index = watch->requests.producer - 1;
	struct request *last = watch_request(watch, index);

	if (!ring_count(&watch->requests) || !last->has_checksum ||
	    last->num_sge != request->num_sge ||
	    memcmp(last->sges, request->sges, last->num_sge * sizeof(struct ibv_sge)) != 0)
		return;
	last->has_checksum = false;
	if (last->checksum != request->checksum)
		note_change(watch, index, false);
}

static void check_source(struct qp_watch *watch, struct request *request,
			 const struct ibv_send_wr *own)
{
	if (own && own->send_flags & IBV_SEND_INLINE)
		check_fence(watch, request, own->sg_list, own->num_sge, true);
	if (!request->num_sge)
		return;
	check_fence(watch, request, request->sges, request->num_sge, false);
	request->has_checksum = check_is_on(CHECK_BUFFER_CHANGED) &&
				!find_fetch(watch, watch->requests.consumer, request->sges,
					    request->num_sge, false) &&
				!sum_buffers(watch, request, &request->checksum);
	if (request->has_checksum)
		take_over_buffer(watch, request);
}

void requests_add(struct qp_watch *watch, const struct send_wqe *wqe, const struct ibv_send_wr *own,
		  struct heard heard, const struct stack *posted)
{
	const struct qp *qp = qp_transport(watch->qp);
	unsigned int traits = wqe_traits(wqe->opcode);
	struct request *request;

	make_room(watch);
	request = watch_request(watch, watch->requests.producer);
	*request = (struct request){
		.posted = posted,
		.wr_id = wqe->wr_id,
		.length = wqe->length,
		.heard = heard,
		.address_handle = qp->service.connected ? 0 : wqe->datagram.address_handle,
		.opcode = wqe->opcode,
		.num_sge = wqe->flags & IBV_SEND_INLINE || traits & WQE_LOCAL ? 0 : wqe->num_sge,
		.signalled = wqe->flags & IBV_SEND_SIGNALED || qp->signals_all,
		.fetches = traits & WQE_FETCHES
	};
	memcpy(request->sges, wqe->sges, request->num_sge * sizeof(struct ibv_sge));
	if (wqe->flags & IBV_SEND_FENCE)
		watch->fenced = watch->requests.producer;
	if (!request->fetches)
		check_source(watch, request, own);
	watch->requests.producer++;
	watch->fetches += request->fetches;
	watch->signalled += request->signalled;
	if (request->signalled)
		completions_expect(watch->qp->send_cq, posted);
}

/* Returns the index after it, or the consumer's for a completion from before a reset. */
static uint32_t end_of_completion(const struct qp_watch *watch, uint64_t wr_id)
{
	for (uint32_t index = watch->requests.consumer; index != watch->requests.producer; index++)
		if (watch_request(watch, index)->signalled &&
		    watch_request(watch, index)->wr_id == wr_id)
			return index + 1;
	return watch->requests.consumer;
}

static void settle_one(struct qp_watch *watch)
{
	watch->signalled--;
	completions_settle(watch->qp->send_cq, 1);
}

void requests_note_completion(struct qp_watch *watch, uint64_t wr_id)
{
	if (watch->overflowed) {
		watch->overflowed--;
		settle_one(watch);
		return;
	}
	for (uint32_t end = end_of_completion(watch, wr_id); watch->requests.consumer != end;) {
		compare_buffers(watch, watch->requests.consumer);
		if (watch_request(watch, watch->requests.consumer)->signalled)
			settle_one(watch);
		drop_oldest(watch);
	}
}

/* This is the last moment at which a change is sure to be too early. */
void requests_note_receive(struct qp_watch *watch, uint32_t polled_to)
{
	while (watch->compared != watch->requests.producer &&
	       may_be_answered(watch_request(watch, watch->compared), polled_to))
		compare_buffers(watch, watch->compared++);
	watch->receives_polled_to = polled_to;
}

void requests_forget(struct qp_watch *watch)
{
	completions_settle(watch->qp->send_cq, (int)watch->signalled);
	watch->requests.consumer = watch->compared = watch->fenced = watch->requests.producer;
	watch->fetches = watch->signalled = watch->overflowed = 0;
}
