/* Hostile timing shows what it may, and no more. test_property.c holds it to the promises too. */
#include "support/expect.h"

#define HOLD MILLISECOND
#define SIZE 3000
#define SOON (HOLD / 10)

static bool has_landed(uint32_t offset, uint32_t length)
{
	return !memcmp(a.memory + offset, b.memory + offset, length);
}

static void connect_under(struct end *end, const char *rule)
{
	pair_connect();
	add_rule(end, rule);
	fill(&a, 0, 4 * SIZE);
}

TEST(a_late_request_is_read_after_the_hold_and_completes_later_still)
{
	connect_under(&a, "late");
	post(&a, IBV_WR_RDMA_WRITE, 0, 8);
	post(&a, IBV_WR_RDMA_WRITE, 8, 8);
	run_for(HOLD - SOON);
	assert_int_equal(a.packets_sent, 0);
	*word_at(&a, 0) = 7;
	run_for(2 * SOON);
	assert_int_equal(*word_at(&b, 0), 7);
	expect_copied(8, 8); /* one hold has served both */
	run_for(3 * HOLD);
	expect_empty(&a.send_cq);
	settle();
	expect_sent(0, IBV_WC_SUCCESS);
	expect_sent(1, IBV_WC_SUCCESS);
	expect_idle(&a);
}

TEST(late_completions_come_before_the_flush_errors)
{
	connect_under(&b, "late");
	post_receive(&b, 0, 8);
	post_receive(&b, 8, 8);
	post(&a, IBV_WR_SEND, 0, 8);
	run_for(SOON);
	expect_sent(0, IBV_WC_SUCCESS);
	expect_empty(&b.receive_cq);
	assert_int_equal(try_modify(&b, IBV_QPS_ERR, IBV_QP_STATE), 0);
	expect_received(0, IBV_WC_SUCCESS);
	expect_received(1, IBV_WC_WR_FLUSH_ERR);
}

TEST(a_late_completion_can_overrun_its_cq)
{
	setup.cq_size = 1;
	connect_under(&a, "late");
	post(&a, IBV_WR_RDMA_WRITE, 0, 8);
	post(&a, IBV_WR_RDMA_WRITE, 0, 8);
	settle();
	expect_events(&a, IBV_EVENT_CQ_ERR, IBV_EVENT_QP_FATAL);
}

TEST(the_end_lands_first_and_the_ack_waits_for_the_rest)
{
	connect_under(&b, "unordered");
	post(&a, IBV_WR_RDMA_WRITE, 0, SIZE);
	run_for(HOLD - SOON);
	assert_true(has_landed(SIZE - 8, 8));
	assert_false(has_landed(8, 8) || has_landed(SIZE - 16, 8));
	expect_empty(&a.send_cq);
	run_for(2 * SOON);
	expect_copied(0, SIZE);
	expect_sent(0, IBV_WC_SUCCESS);
}

TEST(a_word_lands_whole)
{
	connect_under(&b, "unordered");
	post(&a, IBV_WR_RDMA_WRITE, 0, 8);
	run_for(SOON);
	expect_copied(0, 8);
	expect_sent(0, IBV_WC_SUCCESS);
}

TEST(only_a_relaxed_write_overtakes)
{
	for (int relaxed = 0; relaxed < 2; relaxed++) {
		start_over();
		connect_under(&b, "unordered,count=1");
		b.region->access |= relaxed ? IBV_ACCESS_RELAXED_ORDERING : 0;
		post(&a, IBV_WR_RDMA_WRITE, 0, SIZE);
		post(&a, IBV_WR_RDMA_WRITE, SIZE, 8);
		run_for(SOON);
		expect_copied(SIZE, 8);
		assert_int_equal(has_landed(0, SIZE), !relaxed);
		assert_int_equal(ring_count(&a.send_cq.ring), relaxed ? 0 : 2);
		post(&a, IBV_WR_ATOMIC_FETCH_AND_ADD, 8 * SIZE, 8);
		run_for(SOON);
		expect_copied(0, SIZE);
	}
}

TEST(an_adapter_reorders_a_regions_first_writes_and_then_lets_the_qp_go)
{
	pair_connect();
	adapter_load(ADAPTER_MLX5, &b.adapter);
	b.region->access |= IBV_ACCESS_RELAXED_ORDERING;
	b.region->reorders_left = 2;
	for (uint64_t round = 1; round <= 3; round++) {
		*word_at(&a, 0) = *word_at(&a, 8) = round;
		post(&a, IBV_WR_RDMA_WRITE, 0, 8);
		post(&a, IBV_WR_RDMA_WRITE, 8, 8);
		run_for(SOON);
		expect_copied(8, 8);
		assert_int_equal(has_landed(0, 8), round > 2);
		settle();
		expect_copied(0, 8);
		assert_null(b.qp.held);
	}
}

TEST(a_fence_waits_for_a_reads_bytes)
{
	struct send_wqe *write;

	connect_under(&a, "unordered");
	fill(&b, 0, SIZE);
	post(&a, IBV_WR_RDMA_READ, 0, SIZE);
	write = post(&a, IBV_WR_RDMA_WRITE, 0, SIZE);
	write->remote.address += SIZE;
	write->flags |= IBV_SEND_FENCE;
	settle();
	assert_memory_equal(b.memory, b.memory + SIZE, SIZE);
}

TEST(nothing_lands_after_its_region_has_gone)
{
	connect_under(&b, "unordered");
	post(&a, IBV_WR_RDMA_WRITE, 0, SIZE);
	run_for(SOON);
	b.transport.keys->slots[key_slot(b.region->key)] = 0;
	settle();
	assert_int_equal(*word_at(&b, 8), 0);
}

TEST(memory_that_is_not_there_still_fails_the_write)
{
	connect_under(&b, "unordered");
	revoke_page(&b, 0);
	post(&a, IBV_WR_RDMA_WRITE, 4000, 104);
	settle();
	expect_sent(0, IBV_WC_REM_OP_ERR);
}

RUN_PAIR_TESTS(CASE(a_late_request_is_read_after_the_hold_and_completes_later_still),
	       CASE(late_completions_come_before_the_flush_errors),
	       CASE(a_late_completion_can_overrun_its_cq),
	       CASE(the_end_lands_first_and_the_ack_waits_for_the_rest), CASE(a_word_lands_whole),
	       CASE(only_a_relaxed_write_overtakes),
	       CASE(an_adapter_reorders_a_regions_first_writes_and_then_lets_the_qp_go),
	       CASE(a_fence_waits_for_a_reads_bytes), CASE(nothing_lands_after_its_region_has_gone),
	       CASE(memory_that_is_not_there_still_fails_the_write))
