#include "transport/refusal.h"

#include <inttypes.h>

#include "base/text.h"
#include "transport/failure.h"
#include "transport/held.h"
#include "transport/known_bugs.h"
#include "transport/receives.h"
#include "transport/responses.h"

static const char *const request_names[] = {
	[OPERATION_RESERVED] = "request", [OPERATION_SEND] = "SEND",
	[OPERATION_WRITE] = "WRITE",	  [OPERATION_READ] = "READ",
	[OPERATION_ATOMIC] = "atomic",	  [OPERATION_ATOMIC_WRITE] = "atomic write",
	[OPERATION_FLUSH] = "FLUSH",
};

enum counter refusal_counter(enum key_verdict verdict, bool reading)
{
	static const enum counter counters[][2] = {
		[KEY_UNKNOWN] = { COUNTER_RES_RX_INVALID_RKEY, COUNTER_RES_TX_INVALID_RKEY },
		[KEY_WRONG_DOMAIN] = { COUNTER_RES_RX_DOMAIN_ERR, COUNTER_RES_TX_DOMAIN_ERR },
		[KEY_NO_PERMISSION] = { COUNTER_RES_RX_NO_PERM, COUNTER_RES_TX_NO_PERM },
		[KEY_OUT_OF_RANGE] = { COUNTER_RES_RX_RANGE_ERR, COUNTER_RES_TX_RANGE_ERR },
	};

	return counters[verdict][reading];
}

static void count_refusal(struct qp *qp, const struct refusal *refusal)
{
	if (refusal->failure.counter != NAMED_COUNTERS)
		qp_count(qp, refusal->failure.counter, 1);
	if (refusal->failure.counter == COUNTER_RES_EXCEEDS_WQE)
		qp_count(qp, COUNTER_RESP_LOCAL_LENGTH_ERROR, 1);
	if (refusal->syndrome == AETH_NAK_REMOTE_ACCESS)
		qp_count(qp, COUNTER_RESP_REMOTE_ACCESS_ERRORS, 1);
}

/* What lets a person find the request, and its receive, in the programs. */
static void identify(const struct qp *qp, const struct packet *packet, char *text, size_t size)
{
	const struct responder *responder = &qp->responder;
	const struct receive *receive = &responder->receive;
	unsigned int traits = opcode_traits(packet->opcode);

	if (traits & (HAS_RETH | HAS_ATOMIC_ETH))
		text_append(text, size, "%u bytes at 0x%" PRIx64,
			    traits & HAS_RETH ? packet->dma_length : 8, packet->va);
	else if (responder->operation == OPERATION_WRITE)
		text_append(text, size, "%u bytes at 0x%" PRIx64, responder->length, responder->va);
	else
		text_append(text, size, "%u bytes%s", responder->offset + packet->length,
			    traits & IS_LAST ? "" : " so far");
	if (traits & HAS_XRCETH)
		text_append(text, size, "; SRQ 0x%x", packet->srqn);
	if (!responder->has_receive)
		return;
	text_append(text, size, "; receive wr_id 0x%" PRIx64 ", %u bytes", receive->wr_id,
		    receive->capacity);
	if (receive->num_sge)
		text_append(text, size, " at 0x%" PRIx64, receive->sges[0].addr);
}

static void report(struct qp *qp, const struct packet *packet, const struct refusal *refusal)
{
	const struct failure *failure = &refusal->failure;
	char text[CAUSE_SIZE], identity[CAUSE_SIZE] = "";
	const char *advice = failure->advice;

	if (!advice && failure->counter == COUNTER_RES_TX_INVALID_RKEY)
		advice = known_bug_in_read(packet->rkey, packet->va);
	identify(qp, packet, identity, sizeof(identity));
	qp_report(qp, failure->counter, advice, "an incoming %s %s (%s)",
		  request_names[opcode_operation(packet->opcode)],
		  failure->cause ? failure->cause
				 : memory_describe(qp, &refusal->access, refusal->error, text),
		  identity);
}

static enum ibv_event_type event_for(uint8_t syndrome)
{
	if (syndrome == AETH_NAK_REMOTE_ACCESS)
		return IBV_EVENT_QP_ACCESS_ERR;
	return syndrome == AETH_NAK_INVALID_REQUEST ? IBV_EVENT_QP_REQ_ERR : IBV_EVENT_QP_FATAL;
}

/* Tells the program, by the receive that the message has or else by an event. */
static void fail_request(struct qp *qp, const struct refusal *refusal)
{
	if (!qp->responder.has_receive) {
		qp_fail_with_event(qp, event_for(refusal->syndrome));
	} else if (!qp->service.connected && refusal->status == IBV_WC_LOC_LEN_ERR) {
		/* Any sender could stop the QP with a long datagram, so that costs one receive at
		 * most. */
		if (!adapter_has(qp->adapter, HABIT_DROPS_LONG_DATAGRAMS))
			receive_fail(qp, refusal->status);
	} else {
		qp_set_state(qp, IBV_QPS_ERR);
		receive_fail(qp, refusal->status);
		qp_fail(qp);
	}
}

void refusal_apply(struct qp *qp, const struct packet *packet, const struct refusal *refusal)
{
	bool not_ready = refusal->syndrome == AETH_RNR_NAK;
	bool transient = not_ready || refusal->syndrome == AETH_NAK_SEQUENCE;
	/* Unreliable services drop a sender's bad message and go on, but not their own fault. */
	bool fails = !transient &&
		     (qp->service.reliable || refusal->syndrome == AETH_NAK_REMOTE_OPERATION ||
		      refusal->status == IBV_WC_LOC_LEN_ERR);

	if (qp->held) /* a NAK acknowledges all that came before */
		held_land(qp);
	count_refusal(qp, refusal);
	if (refusal->failure.counter == COUNTER_RES_IRRQ_OFLOW)
		store_relaxed(&qp->disagreement, DISAGREES_ON_DEPTH);
	else if (qp->service.connected)
		qp_note_if_other_mtu(qp, packet);
	qp->responder.nak_sent = true;
	if (fails && refusal->takes_receive)
		receive_take(qp);
	if (!transient)
		report(qp, packet, refusal);
	if (qp->service.reliable) {
		qp_count(qp, COUNTER_SEND_RNR_ERR, not_ready);
		responses_acknowledge(qp,
				      refusal->syndrome | (not_ready ? qp->attr.min_rnr_timer : 0),
				      packet->psn);
	} else {
		responder_end_message(&qp->responder);
	}
	if (fails)
		fail_request(qp, refusal);
}
