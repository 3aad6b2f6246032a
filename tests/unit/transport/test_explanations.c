/* What a failure's report says, and whom it blames. */
#include <inttypes.h>
#include <stdio.h>

#include "support/expect.h"

#define expect_cause(end, ...)                               \
	do {                                                 \
		char part_[CAUSE_SIZE];                      \
		snprintf(part_, sizeof(part_), __VA_ARGS__); \
		assert_contains((end)->cause, part_);        \
	} while (0)

static void write_until_retries_run_out(void)
{
	uint64_t id = a.sends_posted;

	post(&a, IBV_WR_RDMA_WRITE, 0, 8);
	settle();
	expect_sent(id, IBV_WC_RETRY_EXC_ERR);
}

TEST(both_ends_name_the_write_that_was_refused)
{
	pair_connect();
	post(&a, IBV_WR_RDMA_WRITE, 64, 3000)->wr_id = 0xbeef;
	b.region->valid = false;
	settle();
	expect_cause(&a,
		     "(wr_id 0xbeef, 3000 bytes at 0x%" PRIx64 ", remote address 0x%" PRIx64
		     ", rkey 0x%x)",
		     address_of(&a, 64), address_of(&b, 64), b.region->key);
	expect_cause(&b, "(3000 bytes at 0x%" PRIx64 ")", address_of(&b, 64));
}

TEST(a_receive_that_is_too_short_is_named)
{
	pair_connect();
	post_receive(&b, 64, 8)->wr_id = 0xbeef;
	post(&a, IBV_WR_SEND, 0, 9);
	settle();
	expect_cause(&b, "(9 bytes; receive wr_id 0xbeef, 8 bytes at 0x%" PRIx64 ")",
		     address_of(&b, 64));
}

TEST(a_wrong_starting_psn_is_named_whether_ahead_or_behind)
{
	static const struct {
		uint32_t sq_psn, rq_psn;
		const char *advice;
	} rows[] = { { 0x200, 0x100, "expects PSN 0x100, but this QP began at 0x200" },
		     { 0x101, 0x100, "expects PSN 0x100, but this QP began at 0x101" },
		     { 0x100, 0x200, "expects PSN 0x200, but this QP began at 0x100" },
		     { 0xfffff0, 0, "expects PSN 0x0, but this QP began at 0xfffff0" },
		     { 0, 0xfffff0, "expects PSN 0xfffff0, but this QP began at 0x0" } };

	for_each_row(row, rows)
	{
		start_over();
		pair_create();
		setup.attr.sq_psn = row->sq_psn;
		bring_to(&a, IBV_QPS_RTS);
		setup.attr.sq_psn = row->rq_psn;
		bring_to(&b, IBV_QPS_RTS);
		write_until_retries_run_out();
		assert_contains(a.advice, row->advice);
	}
}

TEST(a_stale_ack_is_not_taken_for_a_wrong_starting_psn)
{
	pair_connect();
	post(&a, IBV_WR_RDMA_WRITE, 0, 8);
	settle();
	expect_sent(0, IBV_WC_SUCCESS);
	forge(&a, b.trace[0].packet);
	weather.lost = 1000;
	write_until_retries_run_out();
	assert_string_equal(a.advice, "");
}

TEST(a_peer_that_answers_is_not_called_silent)
{
	pair_connect();
	lose(&a, 0, UINT32_MAX);
	post(&a, IBV_WR_RDMA_WRITE, 0, 2 * KIB);
	settle();
	expect_sent(0, IBV_WC_RETRY_EXC_ERR);
	assert_contains(a.advice, "The peer answered");
}

TEST(a_gap_that_was_repaired_does_not_excuse_a_silent_peer)
{
	pair_connect();
	lose(&a, 0, 1);
	post(&a, IBV_WR_RDMA_WRITE, 0, 2 * KIB);
	settle();
	expect_sent(0, IBV_WC_SUCCESS);
	weather.lost = 1000;
	write_until_retries_run_out();
	assert_string_equal(a.advice, "");
}

TEST(running_out_of_rnr_retries_names_the_timer)
{
	setup.attr.rnr_retry = 1;
	setup.attr.min_rnr_timer = 0;
	pair_connect();
	post(&a, IBV_WR_SEND, 0, 8);
	settle();
	assert_contains(a.advice, "min_rnr_timer, 655.36 ms");
}

TEST(loss_is_blamed_on_a_rule_that_has_fired_on_this_connection)
{
	static const struct {
		const char *rule;
		uint64_t fired, budget;
		bool blamed;
	} rows[] = { { "drop=100%", 1, 0, true },
		     { "drop=100%", 0, 0, false },
		     { "ecn=100%", 1, 0, false },
		     { "drop=100%,qp=0xa", 1, MIB, true },
		     { "drop=100%,qp=0xc", 1, 0, false },
		     { "drop=100%,qp=0xb", 1, 0, true },
		     /* A QP number means nothing on another host. */
		     { "drop=100%,qp=0xb", 1, MIB, false } };

	for_each_row(row, rows)
	{
		start_over();
		setup.window = row->budget;
		pair_connect();
		add_rule(&a, row->rule)->fired = row->fired;
		weather.lost = 1000;
		write_until_retries_run_out();
		assert_int_equal(!!strstr(a.advice, row->rule), row->blamed);
	}
}

TEST(both_ends_blame_the_rule_that_refused_a_request)
{
	pair_connect();
	add_rule(&b, "nak=access");
	a.transport.rules = b.rules;
	post(&a, IBV_WR_RDMA_WRITE, 0, 8);
	settle();
	expect_sent(0, IBV_WC_REM_ACCESS_ERR);
	assert_contains(a.advice, "nak=access");
	assert_contains(b.advice, "nak=access");
}

RUN_PAIR_TESTS(CASE(both_ends_name_the_write_that_was_refused),
	       CASE(a_receive_that_is_too_short_is_named),
	       CASE(a_wrong_starting_psn_is_named_whether_ahead_or_behind),
	       CASE(a_stale_ack_is_not_taken_for_a_wrong_starting_psn),
	       CASE(a_peer_that_answers_is_not_called_silent),
	       CASE(a_gap_that_was_repaired_does_not_excuse_a_silent_peer),
	       CASE(running_out_of_rnr_retries_names_the_timer),
	       CASE(loss_is_blamed_on_a_rule_that_has_fired_on_this_connection),
	       CASE(both_ends_blame_the_rule_that_refused_a_request))
