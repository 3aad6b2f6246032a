/* What an adapter's habits change in the transport. */
#include "support/dice.h"
#include "support/expect.h"

static void connect_as(enum adapter_id id)
{
	pair_connect();
	adapter_load(id, &a.adapter);
	adapter_load(id, &b.adapter);
}

TEST(a_purge_keeps_the_order_of_the_rest_and_what_was_announced)
{
	uint64_t dice = 3;

	for (int round = 0; round < 500; round++) {
		uint32_t start = -roll(&dice, 12), count = roll(&dice, 8), kept = 0;
		uint32_t announced = roll(&dice, count + 1);
		struct cq cq = { .ring = { .producer = start, .consumer = start },
				 .notified = start + announced,
				 .urgent = start };
		bool has_news = false;
		uint64_t ids[8];

		assert_int_equal(cq_set_capacity(&cq, 7), 0);
		for (uint32_t i = 0; i < count; i++) {
			uint32_t qpn = roll(&dice, 2);

			cq_push(&cq, &(struct completion){ .wr_id = i, .qpn = qpn }, false);
			ids[kept] = i;
			kept += qpn;
			has_news |= qpn && i >= announced;
		}
		cq_purge(&cq, 0, false);
		assert_int_equal(cq_arm(&cq, false), has_news);
		for (uint32_t i = 0; i < kept; i++)
			expect_completion(&cq, ids[i], IBV_WC_SUCCESS);
		expect_empty(&cq);
		ring_free(&cq.ring);
	}
}

TEST(a_bad_rkey_is_reported_before_a_bad_lkey)
{
	struct send_wqe *wqe;

	connect_as(ADAPTER_IRDMA);
	wqe = post(&a, IBV_WR_RDMA_READ, 0, 8);
	wqe->sges[0].lkey = ~wqe->sges[0].lkey;
	wqe->remote.rkey = ~wqe->remote.rkey;
	settle();
	expect_sent(0, IBV_WC_REM_ACCESS_ERR);
}

TEST(a_bad_lkey_fails_a_read_on_its_response)
{
	connect_as(ADAPTER_MLX5);
	post(&a, IBV_WR_RDMA_READ, 0, 5000)->sges[0].lkey = ~a.region->key;
	post(&a, IBV_WR_RDMA_READ, 0, 8);
	settle();
	expect_packet(&a, 0, OP_READ_REQUEST, 0);
	expect_sent(0, IBV_WC_LOC_PROT_ERR);
	expect_sent(1, IBV_WC_WR_FLUSH_ERR);
	expect_idle(&a);
}

TEST(an_adapter_without_atomics_refuses_one_that_arrives)
{
	connect_as(ADAPTER_MLX5);
	adapter_load(ADAPTER_IRDMA, &b.adapter);
	post(&a, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8)->remote.compare_add = 1;
	settle();
	expect_sent(0, IBV_WC_REM_INV_REQ_ERR);
	assert_int_equal(*word_at(&b, 0), 0);
}

RUN_PAIR_TESTS(CASE(a_purge_keeps_the_order_of_the_rest_and_what_was_announced),
	       CASE(a_bad_rkey_is_reported_before_a_bad_lkey),
	       CASE(a_bad_lkey_fails_a_read_on_its_response),
	       CASE(an_adapter_without_atomics_refuses_one_that_arrives))
