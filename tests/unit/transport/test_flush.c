#include "base/compat.h"
#include "support/expect.h"

#define FLUSH_RIGHTS (IBV_ACCESS_FLUSH_GLOBAL | IBV_ACCESS_FLUSH_PERSISTENT)

static void connect_with(uint32_t region_rights)
{
	setup.attr.qp_access_flags |= FLUSH_RIGHTS;
	pair_connect();
	b.region->access |= region_rights;
}

static void post_flush(uint32_t feth, uint32_t offset, uint32_t length)
{
	struct send_wqe *wqe = post(&a, IBV_WR_FLUSH, offset, 0);

	set_list(wqe, NULL, 0);
	wqe->immediate = feth;
	wqe->remote.flush_length = length;
}

TEST(a_flush_is_one_packet_and_gets_an_empty_read_response)
{
	connect_with(FLUSH_RIGHTS);
	post_flush(FETH_GLOBAL, 0, 64 * KIB);
	settle();
	assert_int_equal(a.packets_sent, 1);
	expect_packet(&a, 0, 0x1c, 0);
	assert_int_equal(a.trace[0].packet.dma_length, 64 * KIB);
	expect_packet(&b, 0, OP_READ_RESPONSE_ONLY, 0);
	assert_int_equal(b.trace[0].packet.length, 0);
	expect_sent(0, IBV_WC_SUCCESS);
	expect_counters(&a, [COUNTER_TX_FLUSH_REQ] = 1);
	expect_counters(&b, [COUNTER_RX_FLUSH_REQUESTS] = 1);
}

TEST(a_flush_needs_its_right_and_a_range_inside_the_region)
{
	static const struct {
		uint32_t rights, feth, length;
		enum ibv_wc_status status;
	} rows[] = {
		{ 0, FETH_GLOBAL, 8, IBV_WC_REM_ACCESS_ERR },
		{ IBV_ACCESS_FLUSH_GLOBAL, FETH_PERSISTENT, 8, IBV_WC_REM_ACCESS_ERR },
		{ IBV_ACCESS_FLUSH_PERSISTENT, FETH_PERSISTENT, 8, IBV_WC_SUCCESS },
		{ FLUSH_RIGHTS, FETH_GLOBAL, MEMORY_SIZE + 1, IBV_WC_REM_ACCESS_ERR },
		{ FLUSH_RIGHTS, FETH_GLOBAL | FETH_WHOLE_REGION, MEMORY_SIZE + 1, IBV_WC_SUCCESS },
	};

	for_each_row(row, rows)
	{
		start_over();
		connect_with(row->rights);
		post_flush(row->feth, 0, row->length);
		settle();
		expect_sent(0, row->status);
	}
}

TEST(a_flush_completes_only_after_the_writes_before_it_have_landed)
{
	for (uint64_t seed = 1; seed <= 40; seed++) {
		start_over();
		connect_with(FLUSH_RIGHTS);
		weather = (struct weather){
			.lost = 40, .duplicated = 40, .delayed = 80, .dice = seed
		};
		fill(&a, 0, 80 * KIB);
		for (uint32_t i = 0; i < 20; i++) {
			post(&a, IBV_WR_RDMA_WRITE, i * 4 * KIB, 4 * KIB)->flags = 0;
			post_flush(FETH_GLOBAL, i * 4 * KIB, 4 * KIB);
		}
		for (uint32_t i = 0; i < 20; i++) {
			while (!ring_count(&a.send_cq.ring))
				assert_true(step(NEVER / 2));
			expect_sent(2 * i + 1, IBV_WC_SUCCESS);
			expect_copied(i * 4 * KIB, 4 * KIB);
		}
		assert_int_equal(b.counters[COUNTER_RX_FLUSH_REQUESTS], 20);
	}
}

RUN_PAIR_TESTS(CASE(a_flush_is_one_packet_and_gets_an_empty_read_response),
	       CASE(a_flush_needs_its_right_and_a_range_inside_the_region),
	       CASE(a_flush_completes_only_after_the_writes_before_it_have_landed))
