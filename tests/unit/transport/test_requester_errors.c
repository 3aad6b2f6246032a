/* Work requests that fail on their own side. */
#include "support/expect.h"

/* A sound WRITE comes before the request under test, and one after it. */
static struct send_wqe *post_between(enum ibv_wr_opcode opcode, uint32_t length)
{
	struct send_wqe *wqe;

	start_over();
	pair_connect();
	post(&a, IBV_WR_RDMA_WRITE, 128 * KIB, 8);
	wqe = post(&a, opcode, 0, length);
	post(&a, IBV_WR_RDMA_WRITE, 128 * KIB, 8);
	return wqe;
}

static void expect_failure_in_order(enum ibv_wc_status status, const char *cause)
{
	settle();
	expect_sent(0, IBV_WC_SUCCESS);
	expect_sent(1, status);
	expect_sent(2, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(a.qp.state, IBV_QPS_ERR);
	assert_int_equal(a.failures, 1);
	assert_contains(a.cause, cause);
	expect_idle(&a);
}

static void expect_unsent(enum ibv_wc_status status, const char *cause)
{
	expect_failure_in_order(status, cause);
	assert_int_equal(a.packets_sent, 1);
	expect_counters(&a, [COUNTER_TX_WRITE_REQ] = 1, [COUNTER_REQ_CQE_ERROR] = 2,
			[COUNTER_REQ_CQE_FLUSH_ERROR] = 1,
			[COUNTER_LOCAL_QP_OP_ERR] = status == IBV_WC_LOC_QP_OP_ERR,
			[COUNTER_LOCAL_PROTECTION_ERR] = status == IBV_WC_LOC_PROT_ERR);
}

TEST(malformed_requests_are_not_sent)
{
	post_between(IBV_WR_TSO, 8);
	expect_unsent(IBV_WC_LOC_QP_OP_ERR, "opcode");
	post_between(1000, 8);
	expect_unsent(IBV_WC_LOC_QP_OP_ERR, "opcode");
	post_between(IBV_WR_RDMA_READ, 8)->flags |= IBV_SEND_INLINE;
	expect_unsent(IBV_WC_LOC_QP_OP_ERR, "inline");
	post_between(IBV_WR_RDMA_READ, 8);
	a.qp.attr.max_rd_atomic = 0;
	expect_unsent(IBV_WC_LOC_QP_OP_ERR, "max_rd_atomic");
}

TEST(impossible_lengths_are_not_sent)
{
	post_between(IBV_WR_ATOMIC_FETCH_AND_ADD, 4);
	expect_unsent(IBV_WC_LOC_LEN_ERR, "not 8");
	post_between(IBV_WR_RDMA_WRITE, MAX_MESSAGE_SIZE + 1);
	expect_unsent(IBV_WC_LOC_LEN_ERR, "2 GiB");
}

TEST(a_bad_local_buffer_stops_the_whole_message)
{
	struct send_wqe *wqe;

	post_between(IBV_WR_RDMA_WRITE, 8)->sges[0].lkey++;
	expect_unsent(IBV_WC_LOC_PROT_ERR, "no region");
	post_between(IBV_WR_RDMA_WRITE, MEMORY_SIZE + 1);
	expect_unsent(IBV_WC_LOC_PROT_ERR, "past the end");
	post_between(IBV_WR_RDMA_READ, 8);
	a.region->access = 0;
	expect_unsent(IBV_WC_LOC_PROT_ERR, "IBV_ACCESS_LOCAL_WRITE");
	wqe = post_between(IBV_WR_RDMA_WRITE, 32 * KIB);
	set_list(wqe, (struct ibv_sge[]){ wqe->sges[0], sge_at(&a, MEMORY_SIZE, 1) }, 2);
	expect_unsent(IBV_WC_LOC_PROT_ERR, "past the end");
	post_between(IBV_WR_RDMA_WRITE, 8);
	revoke_page(&a, 0);
	expect_unsent(IBV_WC_LOC_PROT_ERR, "unmapped");
}

TEST(a_response_that_cannot_be_stored_is_a_protection_error)
{
	post_between(IBV_WR_RDMA_READ, 8);
	revoke_page(&a, 0);
	expect_failure_in_order(IBV_WC_LOC_PROT_ERR, "unmapped");
	assert_int_equal(a.counters[COUNTER_LOCAL_PROTECTION_ERR], 1);
}

TEST(a_response_must_fit_its_request)
{
	static const struct {
		enum ibv_wr_opcode request;
		uint32_t asked;
		struct packet response;
	} rows[] = {
		{ IBV_WR_RDMA_READ, 8, { .opcode = OP_READ_RESPONSE_ONLY, .length = 12 } },
		{ IBV_WR_RDMA_READ, 8, { .opcode = OP_READ_RESPONSE_LAST, .length = 8 } },
		{ IBV_WR_RDMA_READ, 8, { .opcode = OP_ATOMIC_ACKNOWLEDGE } },
		{ IBV_WR_RDMA_READ, 2 * KIB, { .opcode = OP_READ_RESPONSE_ONLY, .length = KIB } },
		{ IBV_WR_ATOMIC_CMP_AND_SWP, 8, { .opcode = OP_READ_RESPONSE_ONLY, .length = 8 } },
		{ IBV_WR_RDMA_WRITE, 8, { .opcode = OP_READ_RESPONSE_ONLY } },
		{ IBV_WR_RDMA_WRITE, 8, { .opcode = OP_ACKNOWLEDGE, .syndrome = AETH_NAK + 9 } },
	};

	for_each_row(row, rows)
	{
		struct packet response = row->response;

		post_between(row->request, row->asked);
		weather.lost = 1000;
		run_for(0);
		response.psn = psn_at(1);
		forge(&a, response);
		expect_failure_in_order(IBV_WC_BAD_RESP_ERR, "wrong opcode or length");
		assert_int_equal(a.counters[COUNTER_BAD_RESP_ERR], 1);
	}
}

TEST(an_unsignalled_request_completes_if_it_fails)
{
	post_between(IBV_WR_TSO, 8)->flags = 0;
	expect_failure_in_order(IBV_WC_LOC_QP_OP_ERR, "opcode");
}

TEST(a_full_send_cq_fails_itself_and_the_qp)
{
	setup.cq_size = 1;
	pair_connect();
	for (int i = 0; i < 3; i++)
		post(&a, IBV_WR_RDMA_WRITE, 0, 8);
	settle();
	expect_events(&a, IBV_EVENT_CQ_ERR, IBV_EVENT_QP_FATAL);
	assert_int_equal(a.qp.state, IBV_QPS_ERR);
	expect_idle(&a);
}

TEST(a_cq_may_ignore_overruns)
{
	setup.cq_size = 1;
	pair_connect();
	a.send_cq.ignores_overrun = true;
	for (int i = 0; i < 3; i++)
		post(&a, IBV_WR_RDMA_WRITE, 0, 8);
	settle();
	assert_int_equal(a.event_count, 0);
	assert_int_equal(a.qp.state, IBV_QPS_RTS);
}

RUN_PAIR_TESTS(CASE(malformed_requests_are_not_sent), CASE(impossible_lengths_are_not_sent),
	       CASE(a_bad_local_buffer_stops_the_whole_message),
	       CASE(a_response_that_cannot_be_stored_is_a_protection_error),
	       CASE(a_response_must_fit_its_request),
	       CASE(an_unsignalled_request_completes_if_it_fails),
	       CASE(a_full_send_cq_fails_itself_and_the_qp), CASE(a_cq_may_ignore_overruns))
