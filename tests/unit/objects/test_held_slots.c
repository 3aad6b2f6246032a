#include <stdlib.h>

#include "objects/held_slots.h"
#include "support/dice.h"
#include "support/expect.h"

#define DEPTH 5

static struct slot_holders holders;
static struct held_slots held;

static void start(void)
{
	setenv("UROCE_LOG", "off", 0);
	pair_connect();
	holders = (struct slot_holders){ 0 };
	ring_limit(&a.qp.send_queue, DEPTH);
	held_slots_start(&holders, &held, &a.qp);
	a.qp.send_queue.capacity = DEPTH; /* for post(), which does not ask about held slots */
}

static bool has_room(void)
{
	return held_slots_have_room(&held, a.qp.send_queue.producer);
}

static void post_write(bool signalled, uint64_t wr_id)
{
	struct send_wqe *wqe = post(&a, IBV_WR_RDMA_WRITE, 0, 8);

	wqe->flags = signalled ? IBV_SEND_SIGNALED : 0;
	wqe->wr_id = wr_id;
}

static bool poll_one(void)
{
	struct completion completion;

	if (!poll_cq(&a.send_cq, &completion))
		return false;
	held_slots_return(&holders, completion.qpn, completion.wr_id);
	return true;
}

/* Programs often give all their requests one wr_id. */
TEST(a_polled_completion_returns_its_slot_and_those_before)
{
	uint32_t posted = 0, returned = 0, signalled[1024] = { 0 }, signals = 0, polls = 0;
	uint64_t dice = 7;

	start();
	for (int turn = 0; turn < 1000; turn++) {
		assert_int_equal(has_room(), posted - returned < DEPTH);
		if (has_room() && roll(&dice, 3)) {
			bool signals_it = !roll(&dice, 3) || posted - returned == DEPTH - 1;

			post_write(signals_it, roll(&dice, 2));
			signalled[signals] = ++posted;
			signals += signals_it;
		} else if (roll(&dice, 2)) {
			settle();
		} else if (poll_one()) {
			returned = signalled[polls++];
		}
	}
	assert_true(returned > 20 * DEPTH);
}

TEST(a_flushed_request_counts_as_signalled)
{
	start();
	post_write(false, 0);
	post_write(false, 0);
	settle();
	post_write(false, 0);
	post_write(false, 0);
	assert_int_equal(try_modify(&a, IBV_QPS_ERR, 0), 0);
	assert_true(poll_one());
	assert_int_equal(held.returned, 3);
	assert_true(poll_one());
	assert_int_equal(held.returned, 4);
}

TEST(a_completion_reaches_only_its_own_qp)
{
	struct held_slots neighbour;

	start();
	b.qp.qpn = a.qp.qpn + HOLDER_BUCKETS;
	held_slots_start(&holders, &neighbour, &b.qp);
	b.qp.qpn = a.qp.attr.dest_qp_num;
	post_write(true, 0);
	settle();
	b.qp.qpn = a.qp.qpn + HOLDER_BUCKETS;
	held_slots_return(&holders, b.qp.qpn, 0);
	assert_int_equal(held.returned, 0);
	held_slots_stop(&holders, &held);
	assert_true(poll_one());
	assert_int_equal(held.returned + neighbour.returned, 0);
	assert_ptr_equal(holders.buckets[a.qp.qpn % HOLDER_BUCKETS], &neighbour);
}

RUN_PAIR_TESTS(CASE(a_polled_completion_returns_its_slot_and_those_before),
	       CASE(a_flushed_request_counts_as_signalled),
	       CASE(a_completion_reaches_only_its_own_qp))
