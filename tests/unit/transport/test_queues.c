/* Rings, CQs and receive queues, without a QP. */
#include "support/unit.h"
#include "transport/cq.h"
#include "transport/receive_queue.h"

/* Most tests run from each of these, so that the indexes pass 2^32 at each of their steps. */
static const uint32_t starts[] = { 0, -1, -2, -3, -4, -5, INT32_MAX };
static struct cq cq;

static void make_cq(uint32_t entries, uint32_t start)
{
	ring_free(&cq.ring);
	cq = (struct cq){ .ring = { .producer = start, .consumer = start },
			  .notified = start,
			  .urgent = start };
	assert_int_equal(cq_set_capacity(&cq, entries), 0);
}

static enum cq_outcome push(uint64_t wr_id, bool solicited)
{
	return cq_push(&cq, &(struct completion){ .wr_id = wr_id }, solicited);
}

static uint64_t pop(void)
{
	assert_true(ring_count(&cq.ring));
	return cq_entry(&cq, cq.ring.consumer++)->wr_id;
}

TEST(an_armed_cq_announces_the_next_completion_only)
{
	for_each_row(start, starts)
	{
		make_cq(7, *start);
		assert_false(cq_arm(&cq, false));
		assert_true(cq_is_armed(&cq));
		assert_int_equal(push(0, false), CQ_NOTIFY);
		assert_false(cq_is_armed(&cq));
		assert_int_equal(push(1, true), CQ_STORED);
	}
}

TEST(arming_announces_waiting_completions_once)
{
	for_each_row(start, starts)
	{
		make_cq(7, *start);
		push(0, false);
		push(1, false);
		pop();
		assert_true(cq_arm(&cq, false));
		assert_false(cq_is_armed(&cq));
		/* Programs arm again before they poll, and must not get an event for each time. */
		assert_false(cq_arm(&cq, false));
		assert_int_equal(push(2, false), CQ_NOTIFY);
		push(3, false);
		assert_true(cq_arm(&cq, false));
	}
}

TEST(arming_does_not_announce_what_was_polled)
{
	for_each_row(start, starts)
	{
		make_cq(7, *start);
		push(0, true);
		pop();
		assert_false(cq_arm(&cq, true));
		assert_false(cq_arm(&cq, false));
	}
}

TEST(arming_for_solicited_events_announces_only_those_and_errors)
{
	for_each_row(start, starts)
	{
		make_cq(7, *start);
		push(0, true);
		push(1, false);
		assert_true(cq_arm(&cq, true));
		cq_push(&cq, &(struct completion){ .status = IBV_WC_WR_FLUSH_ERR }, false);
		assert_true(cq_arm(&cq, true));
		push(3, false);
		assert_false(cq_arm(&cq, true));
		assert_int_equal(push(4, false), CQ_STORED);
		assert_int_equal(push(5, true), CQ_NOTIFY);

		make_cq(7, *start);
		push(0, true);
		push(1, false);
		pop();
		assert_false(cq_arm(&cq, true));
		assert_true(cq_arm(&cq, false));
	}
}

TEST(arming_for_solicited_events_does_not_narrow_an_armed_cq)
{
	make_cq(7, 0);
	cq_arm(&cq, false);
	cq_arm(&cq, true);
	assert_int_equal(push(0, false), CQ_NOTIFY);
}

TEST(a_cq_holds_its_capacity_and_fails_once_beyond_it)
{
	for_each_row(start, starts)
	{
		make_cq(3, *start);
		for (uint64_t id = 0; id < 3; id++)
			assert_int_equal(push(id, false), CQ_STORED);
		assert_int_equal(push(3, false), CQ_OVERRUN);
		assert_int_equal(pop(), 0);
		assert_int_equal(push(4, false), CQ_FAILED);
	}
}

TEST(a_resized_cq_keeps_its_completions_in_order)
{
	for_each_row(start, starts)
	{
		make_cq(7, *start);
		for (uint64_t id = 0; id < 7; id++)
			push(id, false);
		assert_int_equal(cq_set_capacity(&cq, 6), -EINVAL);
		assert_int_equal(cq_set_capacity(&cq, 100), 0);
		for (uint64_t id = 7; id < 100; id++)
			assert_int_equal(push(id, false), CQ_STORED);
		for (uint64_t id = 0; id < 97; id++)
			assert_int_equal(pop(), id);
		assert_int_equal(cq_set_capacity(&cq, 3), 0);
		assert_true(cq_arm(&cq, false));
		assert_int_equal(push(100, false), CQ_OVERRUN);
		for (uint64_t id = 97; id < 100; id++)
			assert_int_equal(pop(), id);
	}
}

static int post_list(struct receive_queue *queue, uint32_t id, uint32_t count)
{
	const struct ibv_sge sges[] = { { id, 1, 0 }, { id + 1, 2, 0 }, { id + 2, 4, 0 }, { 0 } };

	return receive_queue_post(queue, id, sges, count);
}

static void expect_list(struct receive_queue *queue, uint32_t id, uint32_t count)
{
	struct receive receive;
	bool limit_reached;

	assert_true(receive_queue_take(queue, &receive, &limit_reached));
	assert_int_equal(receive.wr_id, id);
	assert_int_equal(receive.num_sge, count);
	assert_int_equal(receive.capacity, (1U << count) - 1);
	for (uint32_t i = 0; i < count; i++)
		assert_int_equal(receive.sges[i].addr, id + i);
}

TEST(a_resized_srq_keeps_its_requests_whole)
{
	for_each_row(start, starts)
	{
		struct receive_queue queue = { .ring = { .producer = *start, .consumer = *start },
					       .shared = true,
					       .max_sge = 3 };

		assert_int_equal(receive_queue_set_capacity(&queue, 3), 0);
		assert_int_equal(post_list(&queue, 0, 4), -EINVAL);
		for (uint32_t id = 0; id < 3; id++)
			assert_int_equal(post_list(&queue, id, id), 0);
		assert_int_equal(post_list(&queue, 3, 3), -ENOMEM);
		assert_int_equal(receive_queue_set_capacity(&queue, 2), -EINVAL);
		assert_int_equal(receive_queue_set_capacity(&queue, 4), 0);
		assert_int_equal(post_list(&queue, 3, 3), 0);
		for (uint32_t id = 0; id < 4; id++)
			expect_list(&queue, id, id);
		assert_int_equal(ring_count(&queue.ring), 0);
		ring_free(&queue.ring);
	}
}

RUN_TESTS(CASE(an_armed_cq_announces_the_next_completion_only),
	  CASE(arming_announces_waiting_completions_once),
	  CASE(arming_does_not_announce_what_was_polled),
	  CASE(arming_for_solicited_events_announces_only_those_and_errors),
	  CASE(arming_for_solicited_events_does_not_narrow_an_armed_cq),
	  CASE(a_cq_holds_its_capacity_and_fails_once_beyond_it),
	  CASE(a_resized_cq_keeps_its_completions_in_order),
	  CASE(a_resized_srq_keeps_its_requests_whole))
