/* A CQ's timestamps and its moderation, on a virtual clock. */
#include "support/unit.h"
#include "transport/cq.h"

static uint64_t time_now;
static struct cq cq;

static uint64_t read_time(void)
{
	return time_now;
}

static void ignore_deadline(struct cq *unused)
{
}

static void start(uint32_t count, uint64_t period)
{
	cq_free(&cq);
	cq = (struct cq){ .has_timestamps = true, .clock = read_time };
	assert_int_equal(cq_set_capacity(&cq, 7), 0);
	cq_moderate(&cq, (struct cq_moderation){ period, count, ignore_deadline });
	cq_arm(&cq, false);
}

static enum cq_outcome push_at(uint64_t time, uint32_t qpn)
{
	time_now = time;
	return cq_push(&cq, &(struct completion){ .wr_id = time, .qpn = qpn }, false);
}

TEST(the_event_comes_with_the_count)
{
	start(3, 100);
	assert_int_equal(push_at(1, 1), CQ_STORED);
	assert_int_equal(push_at(2, 1), CQ_STORED);
	assert_int_equal(push_at(3, 1), CQ_NOTIFY);
	assert_int_equal(cq_deadline(&cq), NEVER);
}

TEST(the_period_runs_from_the_first_completion)
{
	start(5, 100);
	push_at(10, 1);
	push_at(60, 1);
	assert_false(cq_arm(&cq, false));
	assert_int_equal(cq_deadline(&cq), 110);
	assert_false(cq_expire(&cq, 109));
	assert_true(cq_expire(&cq, 110));
	assert_false(cq_expire(&cq, 111));
}

TEST(a_timestamp_stays_with_its_completion)
{
	start(0, 0);
	for (uint32_t i = 1; i <= 7; i++)
		push_at(i, i % 2);
	cq_purge(&cq, 0, false);
	assert_int_equal(cq_set_capacity(&cq, 100), 0);
	assert_int_equal(ring_count(&cq.ring), 4);
	for (uint32_t index = cq.ring.consumer; index != cq.ring.producer; index++)
		assert_int_equal(*cq_timestamp(&cq, index), cq_entry(&cq, index)->wr_id);
}

RUN_TESTS(CASE(the_event_comes_with_the_count), CASE(the_period_runs_from_the_first_completion),
	  CASE(a_timestamp_stays_with_its_completion))
