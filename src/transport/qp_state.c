#include "transport/qp_state.h"

#include "device/verb_names.h"
#include "transport/failure.h"
#include "transport/held.h"
#include "transport/requester.h"
#include "transport/responses.h"
#include "transport/wqe.h"

#define MAX_RETRIES 7
#define TIMERS (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY)
#define PORT (IBV_QP_PKEY_INDEX | IBV_QP_PORT)
#define PEER (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)
#define RIGHTS IBV_QP_ACCESS_FLAGS
#define UC_RUNNING (IBV_QP_CUR_STATE | RIGHTS | IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE)
#define RUNNING                                                                               \
	{                                                                                     \
		UC_RUNNING | IBV_QP_MIN_RNR_TIMER, UC_RUNNING, IBV_QP_CUR_STATE | IBV_QP_QKEY \
	}

/* Masks for RC and XRC, UC and UD, in that order. Any state may go to RESET, any other to ERR. */
static const struct transition {
	enum ibv_qp_state from, to;
	int required[SERVICES], optional[SERVICES];
} transitions[] = {
	{ IBV_QPS_RESET,
	  IBV_QPS_INIT,
	  { PORT | RIGHTS, PORT | RIGHTS, PORT | IBV_QP_QKEY },
	  { 0 } },
	{ IBV_QPS_INIT, IBV_QPS_INIT, { 0 }, { PORT | RIGHTS, PORT | RIGHTS, PORT | IBV_QP_QKEY } },
	{ IBV_QPS_INIT,
	  IBV_QPS_RTR,
	  { PEER | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER, PEER, 0 },
	  { IBV_QP_ALT_PATH | RIGHTS | IBV_QP_PKEY_INDEX,
	    IBV_QP_ALT_PATH | RIGHTS | IBV_QP_PKEY_INDEX, IBV_QP_PKEY_INDEX | IBV_QP_QKEY } },
	{ IBV_QPS_RTR,
	  IBV_QPS_RTS,
	  { IBV_QP_SQ_PSN | TIMERS | IBV_QP_MAX_QP_RD_ATOMIC, IBV_QP_SQ_PSN, IBV_QP_SQ_PSN },
	  RUNNING },
	{ IBV_QPS_RTS, IBV_QPS_RTS, { 0 }, RUNNING },
	{ IBV_QPS_RTS,
	  IBV_QPS_SQD,
	  { 0 },
	  { IBV_QP_EN_SQD_ASYNC_NOTIFY, IBV_QP_EN_SQD_ASYNC_NOTIFY, IBV_QP_EN_SQD_ASYNC_NOTIFY } },
	{ IBV_QPS_SQD, IBV_QPS_RTS, { 0 }, RUNNING },
	{ IBV_QPS_SQD,
	  IBV_QPS_SQD,
	  { 0 },
	  { PORT | IBV_QP_AV | TIMERS | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_MAX_DEST_RD_ATOMIC |
		    IBV_QP_MIN_RNR_TIMER | (UC_RUNNING & ~IBV_QP_CUR_STATE),
	    IBV_QP_PKEY_INDEX | IBV_QP_AV | (UC_RUNNING & ~IBV_QP_CUR_STATE),
	    IBV_QP_PKEY_INDEX | IBV_QP_QKEY } },
	{ IBV_QPS_SQE,
	  IBV_QPS_RTS,
	  { 0 },
	  { 0, IBV_QP_CUR_STATE | RIGHTS, IBV_QP_CUR_STATE | IBV_QP_QKEY } },
};

#define FIELD(mask, member, min, max)                                       \
	{                                                                   \
		mask, #mask, #member, offsetof(struct ibv_qp_attr, member), \
			sizeof(((struct ibv_qp_attr *)0)->member), min, max \
	}

static const struct field {
	int mask;
	const char *mask_name, *name;
	size_t offset, size;
	uint32_t min, max; /* both 0 for a field that is not checked here */
} fields[] = {
	FIELD(IBV_QP_CUR_STATE, cur_qp_state, 0, 0),
	FIELD(IBV_QP_EN_SQD_ASYNC_NOTIFY, en_sqd_async_notify, 0, 0),
	FIELD(IBV_QP_ACCESS_FLAGS, qp_access_flags, 0, 0),
	FIELD(IBV_QP_PKEY_INDEX, pkey_index, 0, 0),
	FIELD(IBV_QP_PORT, port_num, PORT_NUMBER, PORT_NUMBER),
	FIELD(IBV_QP_QKEY, qkey, 0, 0),
	FIELD(IBV_QP_AV, ah_attr, 0, 0),
	FIELD(IBV_QP_PATH_MTU, path_mtu, IBV_MTU_256, IBV_MTU_4096),
	FIELD(IBV_QP_TIMEOUT, timeout, 0, 31),
	FIELD(IBV_QP_RETRY_CNT, retry_cnt, 0, 0),
	FIELD(IBV_QP_RNR_RETRY, rnr_retry, 0, 0),
	FIELD(IBV_QP_RQ_PSN, rq_psn, 0, 0),
	FIELD(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic, 0, MAX_RD_ATOMIC),
	FIELD(IBV_QP_MIN_RNR_TIMER, min_rnr_timer, 0, 31),
	FIELD(IBV_QP_SQ_PSN, sq_psn, 0, 0),
	FIELD(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, 0, MAX_RD_ATOMIC),
	FIELD(IBV_QP_DEST_QPN, dest_qp_num, 0, QPN_MASK),
	FIELD(IBV_QP_RATE_LIMIT, rate_limit, 0, MAX_RATE_LIMIT),
};

static const char *mask_name(int mask)
{
	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++)
		if (mask & field->mask)
			return field->mask_name;
	return "this attribute mask";
}

static int check_transition(const struct qp *qp, enum ibv_qp_state to, int mask)
{
	static const struct transition bare;
	bool leaves = to == IBV_QPS_RESET || (to == IBV_QPS_ERR && qp->state != IBV_QPS_RESET);
	const struct transition *found = leaves ? &bare : NULL;
	unsigned int service = qp->service.index;
	int missing, extra;

	for (size_t i = 0; i < ARRAY_SIZE(transitions); i++)
		if (transitions[i].from == qp->state && transitions[i].to == to)
			found = &transitions[i];
	if (!found)
		return refuse(EINVAL,
			      "QP 0x%x cannot go from %s to %s; the order is RESET, INIT, RTR, RTS",
			      qp->qpn, qp_state_name(qp->state), qp_state_name(to));
	missing = found->required[service] & ~mask & ~qp->service.ignored;
	extra = mask & ~(found->required[service] | found->optional[service] | IBV_QP_STATE);
	if (to == IBV_QPS_RTS && qp->service.requests)
		extra &= ~IBV_QP_RATE_LIMIT;
	if (missing || extra)
		return refuse(EINVAL, "QP 0x%x: going from %s to %s %s %s; see ibv_modify_qp(3)",
			      qp->qpn, qp_state_name(qp->state), qp_state_name(to),
			      missing ? "needs" : "does not take",
			      mask_name(missing ? missing : extra));
	return 0;
}

static int check_ranges(const struct qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
		const uint8_t *at = (const uint8_t *)attr + field->offset;
		uint32_t value = *at;

		if (!(mask & field->mask) || !field->max)
			continue;
		if (field->size == sizeof(value))
			memcpy(&value, at, sizeof(value));
		if (value < field->min || value > field->max)
			return refuse(EINVAL, "QP 0x%x: %s is %u; give %u to %u", qp->qpn,
				      field->name, value, field->min, field->max);
	}
	return 0;
}

/* rxe and mlx5 accept these, and some other adapters do not. */
static void warn_of_unwise(const struct qp *qp, const struct ibv_qp_attr *attr, int mask,
			   enum ibv_mtu port_mtu)
{
	if (mask & IBV_QP_PATH_MTU && attr->path_mtu > port_mtu)
		log_warn(
			"QP 0x%x: path_mtu %u exceeds the port's %u, so full packets cannot leave it; use active_mtu, or raise the interface's MTU",
			qp->qpn, mtu_to_bytes(attr->path_mtu), mtu_to_bytes(port_mtu));
	if (mask & IBV_QP_RETRY_CNT && attr->retry_cnt > MAX_RETRIES)
		log_warn("QP 0x%x: retry_cnt is %u, and is taken as 7; give 0 to 7", qp->qpn,
			 attr->retry_cnt);
	if (mask & IBV_QP_RNR_RETRY && attr->rnr_retry > MAX_RETRIES)
		log_warn("QP 0x%x: rnr_retry is %u, and is taken as 7; give 0 to 7", qp->qpn,
			 attr->rnr_retry);
}

int qp_check_modify(const struct qp *qp, const struct ibv_qp_attr *attr, int mask,
		    enum ibv_mtu port_mtu)
{
	int error = check_transition(qp, mask & IBV_QP_STATE ? attr->qp_state : qp->state, mask);

	if (error || (error = check_ranges(qp, attr, mask)))
		return error;
	if (mask & IBV_QP_CUR_STATE && attr->cur_qp_state != qp->state)
		return refuse(EINVAL, "QP 0x%x is in %s, not in cur_qp_state %s; query it first",
			      qp->qpn, qp_state_name(qp->state), qp_state_name(attr->cur_qp_state));
	if (mask & IBV_QP_PKEY_INDEX && attr->pkey_index)
		return refuse(EINVAL, "QP 0x%x: the port has one P_Key; give pkey_index 0",
			      qp->qpn);
	if (mask & IBV_QP_ALT_PATH ||
	    (mask & IBV_QP_PATH_MIG_STATE && attr->path_mig_state != IBV_MIG_MIGRATED))
		return refuse(EOPNOTSUPP,
			      "QP 0x%x: there are no alternate paths; use --bond for failover",
			      qp->qpn);
	if (qp->requester.draining && mask & ~IBV_QP_STATE & ~UC_RUNNING)
		return refuse(EINVAL, "QP 0x%x is still draining; wait for IBV_EVENT_SQ_DRAINED",
			      qp->qpn);
	warn_of_unwise(qp, attr, mask, port_mtu);
	return 0;
}

/* Outstanding work is dropped without completions. */
static void reset(struct qp *qp)
{
	struct ibv_qp_cap cap = qp->attr.cap;
	struct response *responses = qp->responder.responses;
	struct receive_queue *receives = qp->receive_queue;

	if (qp->held)
		held_end(qp);
	wqe_discard_all(qp);
	qp->requester = (struct requester){ .sending = qp->requester.sending,
					    .prepared = qp->requester.prepared };
	memset(&qp->responder, 0, sizeof(qp->responder));
	qp->responder.responses = responses;
	qp->attr = (struct ibv_qp_attr){ .cap = cap };
	qp->on_wire = qp->paced_by_path = false;
	store_relaxed(&qp->disagreement, DISAGREES_ON_NOTHING);
	congestion_init(&qp->congestion);
	if (!receives->shared)
		ring_set_consumer(&receives->ring, ring_producer(&receives->ring));
}

static void enter(struct qp *qp, enum ibv_qp_state from, enum ibv_qp_state to)
{
	qp_set_state(qp, to);
	if (to == IBV_QPS_RESET) {
		reset(qp);
	} else if (to == IBV_QPS_RTR) {
		qp->responder.expected_psn = qp->attr.rq_psn;
	} else if (to == IBV_QPS_RTS) {
		if (from == IBV_QPS_RTR)
			requester_start(qp);
		qp->requester.draining = false;
		qp->wants |= WANT_REQUESTER;
	} else if (to == IBV_QPS_SQD && from == IBV_QPS_RTS) {
		qp->requester.draining = true;
		wqe_retire(qp);
	} else if (to == IBV_QPS_ERR && from != IBV_QPS_ERR) {
		responses_drop(qp);
		qp_fail(qp);
	}
}

void qp_modify(struct qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++)
		if (mask & field->mask)
			memcpy((char *)&qp->attr + field->offset,
			       (const char *)attr + field->offset, field->size);
	qp->attr.sq_psn &= PSN_MASK;
	qp->attr.rq_psn &= PSN_MASK;
	qp->attr.retry_cnt = min_u64(qp->attr.retry_cnt, MAX_RETRIES);
	qp->attr.rnr_retry = min_u64(qp->attr.rnr_retry, MAX_RETRIES);
	if (mask & IBV_QP_PATH_MTU)
		qp->mtu = mtu_to_bytes(attr->path_mtu);
	if (mask & IBV_QP_AV)
		requester_adopt_path(qp);
	if (!(mask & IBV_QP_EN_SQD_ASYNC_NOTIFY) && qp->state == IBV_QPS_RTS)
		qp->attr.en_sqd_async_notify = 0;
	if (mask & IBV_QP_MAX_DEST_RD_ATOMIC)
		responses_drop(qp);
	if (mask & IBV_QP_RATE_LIMIT)
		congestion_limit_rate(&qp->congestion, attr->rate_limit);
	if (mask & IBV_QP_RETRY_CNT)
		qp->requester.retries_left = qp->attr.retry_cnt;
	if (mask & IBV_QP_RNR_RETRY)
		qp->requester.rnr_retries_left = qp->attr.rnr_retry;
	if (mask & IBV_QP_STATE)
		enter(qp, qp->state, attr->qp_state);
}

void qp_query(const struct qp *qp, struct ibv_qp_attr *attr)
{
	*attr = qp->attr;
	attr->qp_state = attr->cur_qp_state = qp->state;
	attr->ah_attr.grh.hop_limit = qp->path.flow.hop_limit;
	attr->sq_draining = qp->requester.draining;
	if (qp->state >= IBV_QPS_RTR && qp->service.connected)
		attr->rq_psn = qp->responder.expected_psn;
	if (qp->state >= IBV_QPS_RTS)
		attr->sq_psn = qp->requester.new_psn & PSN_MASK;
	if (!qp->service.connected)
		attr->path_mtu = log2_ceil(qp->mtu) - 7;
}
