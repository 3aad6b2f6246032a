/* `a` is an XRC initiator, and `b` a target with two SRQs. */
#include "support/dice.h"
#include "support/expect.h"
#include "transport/xrc.h"

#define PROCESS 3
#define FIRST_SRQN (PROCESS << SRQN_INDEX_BITS | 1)
#define SLOT (8 * KIB)

static struct xrc_table table = { .process = PROCESS };
static struct xrc_srq srqs[2];

/* The second SRQ borrows the queues that the initiator has no use for. */
static void connect_xrc(void)
{
	struct end *lenders[] = { &b, &a };

	setup.srq = true;
	pair_connect();
	a.qp.service = *service_find(IBV_QPT_XRC_SEND);
	b.qp.service = *service_find(IBV_QPT_XRC_RECV);
	b.transport.xrc_table = &table;
	for (int i = 0; i < 2; i++) {
		srqs[i] = (struct xrc_srq){ b.qp.xrc_domain, &lenders[i]->receives,
					    &lenders[i]->receive_cq };
		table.srqs[1 + i] = &srqs[i];
	}
}

static void receive_on(int srq, uint64_t id, uint32_t offset)
{
	struct ibv_sge sge = sge_at(&b, offset, SLOT);

	assert_int_equal(receive_queue_post(srqs[srq].queue, id, &sge, 1), 0);
}

static void post_to(uint32_t srqn, enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length)
{
	post(&a, opcode, offset, length)->remote.srqn = srqn;
}

TEST(every_packet_of_a_request_names_its_srq)
{
	connect_xrc();
	receive_on(1, 7, 0);
	post_to(FIRST_SRQN + 1, IBV_WR_SEND, 0, 2 * KIB + 1);
	settle();
	expect_packet(&a, 0, 0xa0, 0);
	expect_packet(&a, 1, 0xa1, 1);
	expect_packet(&a, 2, 0xa2, 2);
	for (int i = 0; i < 3; i++)
		assert_int_equal(a.trace[i].packet.srqn, FIRST_SRQN + 1);
	assert_int_equal(b.trace[0].packet.opcode, 0xb1);
	expect_completion(srqs[1].cq, 7, IBV_WC_SUCCESS);
	expect_empty(srqs[0].cq);
}

TEST(an_srq_that_the_target_cannot_reach_is_an_invalid_request)
{
	static const uint32_t numbers[] = { 0, FIRST_SRQN + 1, FIRST_SRQN + 2,
					    FIRST_SRQN + PROCESS_XRC_SRQS };

	for_each_row(number, numbers)
	{
		start_over();
		connect_xrc();
		srqs[1].domain = &table;
		post_to(*number, IBV_WR_RDMA_WRITE, 0, 8);
		settle();
		expect_sent(0, IBV_WC_REM_INV_REQ_ERR);
		assert_contains(b.cause, "for an SRQ that is not");
	}
}

TEST(a_message_cannot_change_its_srq)
{
	struct packet packet = { .opcode = SERVICE_XRC | OP_SEND_FIRST,
				 .psn = psn_at(0),
				 .srqn = FIRST_SRQN,
				 .length = KIB };

	connect_xrc();
	receive_on(0, 0, 0);
	receive_on(1, 1, SLOT);
	forge(&b, packet);
	packet.opcode = SERVICE_XRC | OP_SEND_LAST;
	packet.psn = psn_at(1);
	packet.srqn++;
	forge(&b, packet);
	settle();
	assert_contains(b.cause, "mid-message");
	expect_empty(srqs[1].cq);
}

static void exchange_in_bad_weather(uint64_t dice)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM,
						      IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						      IBV_WR_ATOMIC_FETCH_AND_ADD };
	struct {
		uint32_t kind, srq, length;
	} plan[40];

	weather = (struct weather){ .lost = 30, .duplicated = 30, .delayed = 60, .dice = dice };
	for (uint32_t i = 0; i < ARRAY_SIZE(plan); i++) {
		uint32_t kind = plan[i].kind = roll(&dice, ARRAY_SIZE(opcodes));

		plan[i].srq = roll(&dice, 2);
		plan[i].length = kind == 4 ? 8 : roll(&dice, SLOT);
		if (kind < 4)
			fill(kind == 3 ? &b : &a, i * SLOT, SLOT);
		if (kind < 2)
			receive_on(plan[i].srq, i, i * SLOT);
		post_to(FIRST_SRQN + plan[i].srq, opcodes[kind], i * SLOT, plan[i].length);
	}
	settle();
	for (uint32_t i = 0; i < ARRAY_SIZE(plan); i++) {
		expect_sent(i, IBV_WC_SUCCESS);
		if (plan[i].kind < 2)
			expect_completion(srqs[plan[i].srq].cq, i, IBV_WC_SUCCESS);
		if (plan[i].kind == 4)
			assert_int_equal(*word_at(&b, i * SLOT), 1);
		else
			expect_copied(i * SLOT, plan[i].length);
	}
	expect_empty(srqs[0].cq);
	expect_empty(srqs[1].cq);
}

TEST(each_request_is_executed_once_on_its_own_srq)
{
	for (uint64_t seed = 1; seed <= 40; seed++) {
		start_over();
		connect_xrc();
		exchange_in_bad_weather(seed);
	}
}

RUN_PAIR_TESTS(CASE(every_packet_of_a_request_names_its_srq),
	       CASE(an_srq_that_the_target_cannot_reach_is_an_invalid_request),
	       CASE(a_message_cannot_change_its_srq),
	       CASE(each_request_is_executed_once_on_its_own_srq))
