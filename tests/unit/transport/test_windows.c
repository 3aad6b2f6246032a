/* Memory windows. `b` binds them, and `a` comes through them. */
#include <pthread.h>
#include <unistd.h>

#include "support/expect.h"

#define START 4096
#define LENGTH 64
#define TAG 0x5a

static struct key_entry *window;

static struct send_wqe *post_bind(void)
{
	struct send_wqe *request = post(&b, IBV_WR_BIND_MW, 0, 0);

	request->bind = (struct bind_request){ .address = address_of(&b, START),
					       .length = LENGTH,
					       .region_key = b.region->key,
					       .window_key = window->key,
					       .new_key = window->key | TAG,
					       .access = IBV_ACCESS_REMOTE_WRITE };
	return request;
}

static struct send_wqe *begin_with_bind(enum key_kind kind)
{
	start_over();
	pair_connect();
	fill(&a, START, LENGTH);
	window = add_key(&b, kind);
	return post_bind();
}

static enum ibv_wc_status write_through(uint32_t key, uint64_t address)
{
	struct completion completion = { 0 };
	struct send_wqe *request;

	settle();
	request = post(&a, IBV_WR_RDMA_WRITE, START, LENGTH);
	request->remote.rkey = key;
	request->remote.address = address;
	settle();
	while (poll_cq(&a.send_cq, &completion))
		;
	assert_int_equal(completion.opcode, IBV_WC_RDMA_WRITE);
	return completion.status;
}

TEST(a_window_opens_its_range_under_its_new_key)
{
	for (enum key_kind kind = KEY_MW_TYPE_1; kind <= KEY_MW_TYPE_2; kind++) {
		uint32_t key = begin_with_bind(kind)->bind.new_key;

		assert_int_equal(write_through(key, address_of(&b, START)), IBV_WC_SUCCESS);
		assert_int_equal(expect_completion(&b.send_cq, 0, IBV_WC_SUCCESS).opcode,
				 IBV_WC_BIND_MW);
		expect_copied(START, LENGTH);
		assert_int_equal(b.region->windows, 1);
		assert_int_equal(write_through(key, address_of(&b, START + 1)),
				 IBV_WC_REM_ACCESS_ERR);
		key = begin_with_bind(kind)->bind.window_key;
		assert_int_equal(write_through(key, address_of(&b, START)), IBV_WC_REM_ACCESS_ERR);
	}
}

TEST(a_type_2_window_may_count_from_zero)
{
	struct send_wqe *bind = begin_with_bind(KEY_MW_TYPE_2);

	bind->bind.access |= IBV_ACCESS_ZERO_BASED;
	assert_int_equal(write_through(bind->bind.new_key, 0), IBV_WC_SUCCESS);
	expect_copied(START, LENGTH);
}

static void expect_closed(uint32_t key)
{
	assert_int_equal(write_through(key, address_of(&b, START)), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(b.region->windows, 0);
	assert_int_equal(b.counters[COUNTER_RES_RX_INVALID_RKEY], 1);
}

TEST(there_are_three_ways_to_close_a_window)
{
	uint32_t key = begin_with_bind(KEY_MW_TYPE_1)->bind.new_key;
	struct completion completion;

	post_bind()->bind.length = 0;
	expect_closed(key);

	key = begin_with_bind(KEY_MW_TYPE_2)->bind.new_key;
	post(&b, IBV_WR_LOCAL_INV, 0, 0)->immediate = key;
	expect_closed(key);

	key = begin_with_bind(KEY_MW_TYPE_2)->bind.new_key;
	post_receive(&b, 0, 2 * KIB);
	post(&a, IBV_WR_SEND_WITH_INV, 0, 2 * KIB)->immediate = key;
	expect_closed(key);
	completion = expect_received(0, IBV_WC_SUCCESS);
	assert_int_equal(completion.flags, IBV_WC_WITH_INV);
	assert_int_equal(completion.immediate, key);
}

static void expect_bind_error(const char *cause)
{
	settle();
	assert_contains(b.cause, cause);
	expect_counters(&b, [COUNTER_MEM_MGMT_OP_ERR] = 1, [COUNTER_REQ_CQE_ERROR] = 1);
	for (uint64_t id = 0; id < b.sends_posted; id++)
		expect_completion(&b.send_cq, id,
				  id + 1 < b.sends_posted ? IBV_WC_SUCCESS : IBV_WC_MW_BIND_ERR);
}

TEST(binds_are_checked)
{
	begin_with_bind(KEY_MW_TYPE_2)->bind.length = MEMORY_SIZE;
	expect_bind_error("outside its region");
	begin_with_bind(KEY_MW_TYPE_1)->bind.access |= IBV_ACCESS_ZERO_BASED;
	expect_bind_error("zero-based");
	begin_with_bind(KEY_MW_TYPE_1);
	b.region->access &= ~IBV_ACCESS_MW_BIND;
	expect_bind_error("IBV_ACCESS_MW_BIND");
	begin_with_bind(KEY_MW_TYPE_1);
	b.region->access &= ~IBV_ACCESS_LOCAL_WRITE;
	expect_bind_error("IBV_ACCESS_LOCAL_WRITE");
	begin_with_bind(KEY_MW_TYPE_1);
	window->pd++;
	expect_bind_error("PD");
	begin_with_bind(KEY_MW_TYPE_2);
	post_bind();
	expect_bind_error("still bound");
	begin_with_bind(KEY_MW_TYPE_1);
	post(&b, IBV_WR_LOCAL_INV, 0, 0)->immediate = window->key | TAG;
	expect_bind_error("no type 2");
}

TEST(a_region_cannot_be_invalidated)
{
	pair_connect();
	post_receive(&b, 0, 8);
	post(&a, IBV_WR_SEND_WITH_INV, 0, 8)->immediate = b.region->key;
	settle();
	expect_sent(0, IBV_WC_REM_INV_REQ_ERR);
	expect_counters(&b, [COUNTER_RES_REM_INV_ERR] = 1, [COUNTER_RESP_CQE_ERROR] = 1);
}

TEST(going_back_does_not_bind_again)
{
	begin_with_bind(KEY_MW_TYPE_2);
	settle();
	lose(&b, 0, 1);
	post(&b, IBV_WR_RDMA_WRITE, 0, 8);
	window = add_key(&b, KEY_MW_TYPE_2);
	post_bind();
	post(&b, IBV_WR_RDMA_WRITE, 0, 8);
	settle();
	for (uint64_t id = 0; id < 4; id++)
		expect_completion(&b.send_cq, id, IBV_WC_SUCCESS);
	assert_int_equal(b.region->windows, 2);
}

TEST(a_type_2_window_needs_a_length)
{
	begin_with_bind(KEY_MW_TYPE_2)->bind.length = 0;
	expect_bind_error("no bytes");
}

TEST(only_its_own_qp_invalidates_a_type_2_window)
{
	uint32_t key = begin_with_bind(KEY_MW_TYPE_2)->bind.new_key;

	settle();
	window->qpn++;
	post(&b, IBV_WR_LOCAL_INV, 0, 0)->immediate = key;
	expect_bind_error("another PD or QP");
	assert_true(window->valid);
}

static void *finish_write_slowly(void *finished)
{
	usleep(20000);
	store_release((bool *)finished, true);
	memory_window_let_go(window);
	return NULL;
}

TEST(a_bind_waits_for_a_write_on_another_lane)
{
	uint32_t key = begin_with_bind(KEY_MW_TYPE_1)->bind.new_key;
	bool finished = false;
	pthread_t writer;

	assert_int_equal(write_through(key, address_of(&b, START)), IBV_WC_SUCCESS);
	assert_ptr_equal(memory_window_hold(&b.qp, key), window);
	assert_int_equal(pthread_create(&writer, NULL, finish_write_slowly, &finished), 0);
	post_bind()->bind.length = 0;
	settle();
	assert_true(load_acquire(&finished));
	pthread_join(writer, NULL);
	expect_closed(key);
}

RUN_PAIR_TESTS(CASE(a_bind_waits_for_a_write_on_another_lane),
	       CASE(a_window_opens_its_range_under_its_new_key),
	       CASE(a_type_2_window_may_count_from_zero),
	       CASE(there_are_three_ways_to_close_a_window), CASE(binds_are_checked),
	       CASE(a_region_cannot_be_invalidated), CASE(going_back_does_not_bind_again),
	       CASE(a_type_2_window_needs_a_length),
	       CASE(only_its_own_qp_invalidates_a_type_2_window))
