/* Which attributes a QP takes at creation and in each transition. */
#include "rig.h"

static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };
static const enum ibv_qp_state way_up[] = { IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS };

/* Its own peer, brought as far as the given state. */
static struct endpoint *endpoint_in(enum ibv_qp_type type, enum ibv_qp_state state)
{
	struct endpoint *endpoint = endpoint_create(the_adapter(), endpoint_defaults(type));

	endpoint->peer = endpoint_address(endpoint);
	for (size_t i = 0; i < ARRAY_SIZE(way_up) && way_up[i] <= state; i++)
		endpoint_move(endpoint, way_up[i]);
	CHECK_EQ(endpoint_state(endpoint), state);
	return endpoint;
}

static void check_refused(struct endpoint *endpoint, struct ibv_qp_attr *attr, int mask)
{
	enum ibv_qp_state before = endpoint_state(endpoint);

	CHECK_EQ(ibv_modify_qp(endpoint->qp, attr, mask), EINVAL);
	CHECK_EQ(endpoint_state(endpoint), before);
}

/* Spoils one field of an RC QP's otherwise sound transition. */
#define CHECK_VALUE_REFUSED(state, field, value)                                \
	do {                                                                    \
		struct endpoint *endpoint = endpoint_in(IBV_QPT_RC, (state)-1); \
		struct ibv_qp_attr attr;                                        \
		int mask = endpoint_transition(endpoint, state, &attr);         \
                                                                                \
		check_context("%s = %s", #field, #value);                       \
		attr.field = value;                                             \
		check_refused(endpoint, &attr, mask);                           \
	} while (0)

static void check_exact_attributes(enum ibv_qp_type type, enum ibv_qp_state state)
{
	struct endpoint *endpoint = endpoint_in(type, state - 1);
	struct ibv_qp_attr attr;
	int mask = endpoint_transition(endpoint, state, &attr);

	for (int bit = IBV_QP_STATE << 1; bit <= mask; bit <<= 1) {
		check_context("type %d, into state %d, attribute %#x", type, state, bit);
		if (mask & bit)
			check_refused(endpoint, &attr, mask & ~bit);
	}
	check_refused(endpoint, &attr,
		      mask | (state == IBV_QPS_RTS ? IBV_QP_RQ_PSN : IBV_QP_SQ_PSN));
	endpoint_move(endpoint, state);
	CHECK_EQ(endpoint_state(endpoint), state);
}

CASE(transitions_need_exactly_their_attributes)
{
	for (size_t type = 0; type < ARRAY_SIZE(types); type++)
		for (size_t step = 0; step < ARRAY_SIZE(way_up); step++)
			check_exact_attributes(types[type], way_up[step]);
}

CASE(illegal_transitions_are_refused)
{
	static const enum ibv_qp_state steps[][2] = {
		{ IBV_QPS_RESET, IBV_QPS_RTR }, { IBV_QPS_RESET, IBV_QPS_RTS },
		{ IBV_QPS_INIT, IBV_QPS_RTS },	{ IBV_QPS_INIT, IBV_QPS_SQD },
		{ IBV_QPS_RTR, IBV_QPS_INIT },	{ IBV_QPS_RTR, IBV_QPS_RTR },
		{ IBV_QPS_RTR, IBV_QPS_SQD },	{ IBV_QPS_RTS, IBV_QPS_INIT },
		{ IBV_QPS_RTS, IBV_QPS_RTR },	{ IBV_QPS_RTS, IBV_QPS_SQE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		struct endpoint *endpoint = endpoint_in(IBV_QPT_RC, steps[i][0]);
		struct ibv_qp_attr attr;

		check_context("from state %d to %d", steps[i][0], steps[i][1]);
		check_refused(endpoint, &attr, endpoint_transition(endpoint, steps[i][1], &attr));
		endpoint_move(endpoint, IBV_QPS_RESET);
		CHECK_EQ(endpoint_state(endpoint), IBV_QPS_RESET);
	}
}

CASE(error_state_is_left_through_reset_alone)
{
	struct endpoint *endpoint = endpoint_in(IBV_QPT_RC, IBV_QPS_RTS);
	struct ibv_qp_attr attr;

	endpoint_move(endpoint, IBV_QPS_ERR);
	for (size_t i = 0; i < ARRAY_SIZE(way_up); i++)
		check_refused(endpoint, &attr, endpoint_transition(endpoint, way_up[i], &attr));
	endpoint_move(endpoint, IBV_QPS_RESET);
	CHECK_EQ(endpoint_state(endpoint), IBV_QPS_RESET);
}

CASE(attribute_values_are_checked)
{
	CHECK_VALUE_REFUSED(IBV_QPS_INIT, port_num, 2);
	CHECK_VALUE_REFUSED(IBV_QPS_RTR, ah_attr.port_num, 2);
	CHECK_VALUE_REFUSED(IBV_QPS_RTR, path_mtu, IBV_MTU_4096 + 1);
	CHECK_VALUE_REFUSED(IBV_QPS_RTS, timeout, 32);
	CHECK_VALUE_REFUSED(IBV_QPS_RTS, max_rd_atomic, the_limits().max_qp_init_rd_atom + 1);
	CHECK_VALUE_REFUSED(IBV_QPS_RTR, max_dest_rd_atomic, the_limits().max_qp_rd_atom + 1);
	CHECK_VALUE_REFUSED(IBV_QPS_INIT, pkey_index, the_limits().max_pkeys);
}

CASE(qp_path_without_grh_is_refused)
{
	CHECK_VALUE_REFUSED(IBV_QPS_RTR, ah_attr.is_global, 0);
}

CASE(query_returns_what_was_set)
{
	struct endpoint *endpoint = endpoint_in(IBV_QPT_RC, IBV_QPS_RTS);
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr set, got;

	endpoint_transition(endpoint, IBV_QPS_RTS, &set);
	CHECK_OK(ibv_query_qp(endpoint->qp, &got, IBV_QP_RATE_LIMIT - 1, &init));
	CHECK_EQ(got.qp_access_flags, set.qp_access_flags);
	CHECK_EQ(got.port_num, set.port_num);
	CHECK_EQ(got.path_mtu, set.path_mtu);
	CHECK_EQ(got.dest_qp_num, set.dest_qp_num);
	CHECK_EQ(got.rq_psn, set.rq_psn);
	CHECK_EQ(got.sq_psn, set.sq_psn);
	CHECK_EQ(got.max_rd_atomic, set.max_rd_atomic);
	CHECK_EQ(got.max_dest_rd_atomic, set.max_dest_rd_atomic);
	CHECK_EQ(got.min_rnr_timer, set.min_rnr_timer);
	CHECK_EQ(got.timeout, set.timeout);
	CHECK_EQ(got.retry_cnt, set.retry_cnt);
	CHECK_EQ(got.rnr_retry, set.rnr_retry);
	CHECK_EQ(got.ah_attr.is_global, 1);
	CHECK_EQ(got.ah_attr.grh.sgid_index, set.ah_attr.grh.sgid_index);
	CHECK_EQ(got.ah_attr.grh.hop_limit, set.ah_attr.grh.hop_limit);
	bytes_check(&got.ah_attr.grh.dgid, &set.ah_attr.grh.dgid, sizeof(union ibv_gid));
	CHECK(init.cap.max_send_wr >= endpoint->options.depth);
	CHECK(init.cap.max_recv_wr >= endpoint->options.depth);
	CHECK(init.cap.max_send_sge >= ENDPOINT_MAX_SGE &&
	      init.cap.max_recv_sge >= ENDPOINT_MAX_SGE);
	CHECK(init.cap.max_inline_data >= ENDPOINT_MAX_INLINE);
}

/* The stock pingpong programs give 1, and cross routers on Linux all the same. */
CASE(hop_limit_is_the_routes)
{
	struct endpoint *endpoint = endpoint_in(IBV_QPT_RC, IBV_QPS_INIT);
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;
	int mask = endpoint_transition(endpoint, IBV_QPS_RTR, &attr);

	attr.ah_attr.grh.hop_limit = 1;
	CHECK_OK(ibv_modify_qp(endpoint->qp, &attr, mask));
	CHECK_OK(ibv_query_qp(endpoint->qp, &attr, IBV_QP_AV, &init));
	CHECK_EQ(attr.ah_attr.grh.hop_limit, 64);
}

CASE(capacities_beyond_the_limits_are_refused)
{
	uint32_t wr = the_limits().max_qp_wr + 1, sge = the_limits().max_sge + 1;
	struct ibv_qp_cap caps[] = { { wr, 1, 1, 1, 0 },
				     { 1, wr, 1, 1, 0 },
				     { 1, 1, sge, 1, 0 },
				     { 1, 1, 1, sge, 0 },
				     { 1, 1, 1, 1, 1 << 24 } };
	struct ibv_qp_init_attr attr = plain_qp_attr(IBV_QPT_RC);

	for (size_t i = 0; i < ARRAY_SIZE(caps); i++) {
		check_context("capacity %zu", i);
		attr.cap = caps[i];
		CHECK_REFUSED(ibv_create_qp(the_pd(), &attr), EINVAL);
	}
}

CASE(sending_before_rts_is_refused)
{
	for (enum ibv_qp_state state = IBV_QPS_RESET; state < IBV_QPS_RTS; state++) {
		struct endpoint *endpoint = endpoint_in(IBV_QPT_RC, state);
		struct ibv_send_wr wr = work_request(endpoint, IBV_WR_SEND, NULL);

		CHECK_EQ(work_post(endpoint, &wr), EINVAL);
		CHECK(cq_stays_empty(endpoint->send_cq));
	}
}
