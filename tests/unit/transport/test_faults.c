/* Injected faults look like the real thing. */
#include "support/expect.h"

static void send_into_fault(struct end *victim, const char *rule)
{
	setup.frame_packets = 1; /* as the link has it while there are rules */
	pair_connect();
	add_rule(victim, rule);
	post_receive(&b, 0, 8);
	post(&a, IBV_WR_SEND, 0, 8);
	settle();
	expect_idle(&a);
}

TEST(rnr_is_retried)
{
	send_into_fault(&b, "rnr,count=1");
	expect_sent(0, IBV_WC_SUCCESS);
	expect_counters(&b, [COUNTER_OUT_OF_BUFFER] = 1, [COUNTER_SEND_RNR_ERR] = 1,
			[COUNTER_RX_SEND_REQ] = 1, [COUNTER_RDMA_RECVS] = 1);
}

TEST(each_nak_gives_its_status)
{
	static const enum ibv_wc_status statuses[] = { IBV_WC_SUCCESS, IBV_WC_REM_INV_REQ_ERR,
						       IBV_WC_REM_ACCESS_ERR, IBV_WC_REM_OP_ERR };
	static const char *const rules[] = { "nak=sequence,count=1", "nak=invalid", "nak=access",
					     "nak=operation" };

	for (size_t code = 0; code < ARRAY_SIZE(statuses); code++) {
		start_over();
		send_into_fault(&b, rules[code]);
		expect_answer(0, AETH_NAK + code, 0);
		expect_sent(0, statuses[code]);
		assert_int_equal(b.qp.state, code ? IBV_QPS_ERR : IBV_QPS_RTS);
	}
}

TEST(each_fault_has_its_status_and_counter)
{
	static const struct {
		struct end *victim;
		const char *rule;
		enum ibv_wc_status status;
		enum counter counter;
		uint32_t events;
	} rows[] = {
		{ &a, "bad-response", IBV_WC_BAD_RESP_ERR, COUNTER_BAD_RESP_ERR, 0 },
		{ &a, "memory,direction=tx", IBV_WC_LOC_PROT_ERR, COUNTER_LOCAL_PROTECTION_ERR, 0 },
		{ &a, "qp-fatal,direction=tx", IBV_WC_WR_FLUSH_ERR, COUNTER_UNRECOVERABLE_ERR, 1 },
		{ &b, "memory,direction=rx", IBV_WC_REM_OP_ERR, COUNTER_RES_RX_PCI_ERR, 0 },
		{ &b, "qp-fatal,direction=rx", IBV_WC_REM_OP_ERR, COUNTER_UNRECOVERABLE_ERR, 1 },
		{ &b, "cq-error,direction=rx", IBV_WC_REM_OP_ERR, COUNTER_RES_CMP_ERR, 2 },
		{ &b, "cq-load,direction=rx", IBV_WC_REM_OP_ERR, COUNTER_RES_CQ_LOAD_ERR, 2 },
		{ &b, "device-fatal,direction=rx", IBV_WC_RETRY_EXC_ERR, COUNTER_UNRECOVERABLE_ERR,
		  0 },
	};

	for_each_row(row, rows)
	{
		start_over();
		send_into_fault(row->victim, row->rule);
		expect_sent(0, row->status);
		assert_int_equal(row->victim->qp.state, IBV_QPS_ERR);
		assert_int_equal(row->victim->counters[row->counter], 1);
		assert_int_equal(row->victim->event_count, row->events);
		assert_int_equal(row->victim->device_failed,
				 row->victim->rules[0].kind == FAULT_DEVICE_FATAL);
	}
}

TEST(srq_faults_strike_only_qps_with_an_srq)
{
	send_into_fault(&b, "srq-load,opcode=send");
	expect_sent(0, IBV_WC_SUCCESS);
	start_over();
	setup.srq = true;
	send_into_fault(&b, "srq-load,opcode=send");
	expect_events(&b, IBV_EVENT_SRQ_ERR, IBV_EVENT_QP_FATAL, IBV_EVENT_QP_LAST_WQE_REACHED);
	expect_counters(&b, [COUNTER_RES_SRQ_LOAD_ERR] = 1);
}

RUN_PAIR_TESTS(CASE(rnr_is_retried), CASE(each_nak_gives_its_status),
	       CASE(each_fault_has_its_status_and_counter),
	       CASE(srq_faults_strike_only_qps_with_an_srq))
