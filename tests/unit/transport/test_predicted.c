/* Header prediction must change nothing that a program can see. */
#include "support/expect.h"

struct outcome {
	uint64_t counters[NAMED_COUNTERS];
	uint8_t completions[8][offsetof(struct completion, service_level) + 1]; /* no padding */
	uint8_t memory[64];
	uint32_t state, event_count, notifications, failures, psns[2];
};

/* Each of these disturbs three short messages, whose second is given. */
static void nothing(struct send_wqe *second)
{
}

static void bad_lkey(struct send_wqe *second)
{
	second->sges[0].lkey++;
}

static void bad_rkey(struct send_wqe *second)
{
	second->remote.rkey++;
}

static void too_long(struct send_wqe *second)
{
	set_list(second, (struct ibv_sge[]){ sge_at(&a, 0, 17) }, 1);
}

static void inline_data(struct send_wqe *second)
{
	memcpy(second->sges, a.memory + 100, second->length);
	second->flags = IBV_SEND_INLINE;
	second->num_sge = 0;
}

static void solicited(struct send_wqe *second)
{
	second->flags |= IBV_SEND_SOLICITED;
	cq_arm(&b.receive_cq, true);
}

static void armed(struct send_wqe *second)
{
	cq_arm(&a.send_cq, false);
	cq_arm(&b.receive_cq, false);
}

static void full_cq(struct send_wqe *second)
{
	cq_set_capacity(&b.receive_cq, 1);
}

static void too_few_receives(struct send_wqe *second)
{
	b.receives.ring.producer--;
}

static void no_region_rights(struct send_wqe *second)
{
	b.region->access = 0;
}

static void no_qp_rights(struct send_wqe *second)
{
	b.qp.attr.qp_access_flags = 0;
}

static void other_pd(struct send_wqe *second)
{
	b.region->pd++;
}

static void short_region(struct send_wqe *second)
{
	b.region->length = 31;
}

static void lost_memory(struct send_wqe *second)
{
	b.region->address += MEMORY_SIZE / 2;
	revoke_page(&b, MEMORY_SIZE / 2);
}

static void lost_packet(struct send_wqe *second)
{
	lose(&a, 1, 1);
}

static void record(struct end *end, struct outcome *outcome)
{
	struct completion completion;
	unsigned int count = 0;

	memset(outcome, 0, sizeof(*outcome));
	memcpy(outcome->counters, end->counters, sizeof(end->counters));
	/* A predicted ACK leaves before a NAK could replace it, so there may be more. */
	if (end == &a)
		outcome->counters[COUNTER_RX_ROCE_GOOD_PKTS] =
			outcome->counters[COUNTER_RX_ROCE_GOOD_BYTES] = 0;
	memcpy(outcome->memory, end->memory, sizeof(outcome->memory));
	while (poll_cq(&end->send_cq, &completion) || poll_cq(&end->receive_cq, &completion))
		memcpy(outcome->completions[count++], &completion, sizeof(outcome->completions[0]));
	outcome->state = end->qp.state;
	outcome->event_count = end->event_count;
	outcome->notifications = end->notifications;
	outcome->failures = end->failures;
	outcome->psns[0] = qp_send_psn(&end->qp);
	outcome->psns[1] = qp_receive_psn(&end->qp);
}

static void play(enum ibv_wr_opcode opcode, void (*disturb)(struct send_wqe *), bool predicts,
		 struct outcome outcomes[2])
{
	start_over();
	setup.lazy_clock = true;
	setup.predicts = predicts;
	setup.attr.rnr_retry = 1;
	pair_connect();
	fill(&a, 0, KIB);
	for (uint32_t offset = 0; offset < 48; offset += 16) {
		post_receive(&b, offset, 16);
		post(&a, opcode, offset, 16);
	}
	disturb(wqe_at(&a.qp, 1));
	settle();
	expect_idle(&a);
	record(&a, &outcomes[0]);
	record(&b, &outcomes[1]);
}

TEST(usual_messages_and_their_ack_are_predicted)
{
	struct outcome outcomes[2];

	play(IBV_WR_SEND, nothing, true, outcomes);
	assert_int_equal(a.predictions, 3 + 1);
	assert_int_equal(b.predictions, 3);
	play(IBV_WR_RDMA_WRITE, nothing, true, outcomes);
	assert_int_equal(a.predictions + b.predictions, 7);
	assert_true(b.transport.memory_written);
}

TEST(both_ways_give_the_same_outcome)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE };
	static void (*const disturbances[])(struct send_wqe *) = {
		nothing,      bad_lkey, bad_rkey,     too_long,		inline_data,
		solicited,    armed,	full_cq,      too_few_receives, no_region_rights,
		no_qp_rights, other_pd, short_region, lost_memory,	lost_packet,
	};
	struct outcome general[2], predicted[2];

	for_each_row(opcode, opcodes) for_each_row(disturb, disturbances)
	{
		play(*opcode, *disturb, false, general);
		play(*opcode, *disturb, true, predicted);
		if (memcmp(general, predicted, sizeof(general)) != 0)
			fail_msg("opcode %d, disturbance %td", *opcode, disturb - disturbances);
	}
}

RUN_PAIR_TESTS(CASE(usual_messages_and_their_ack_are_predicted),
	       CASE(both_ways_give_the_same_outcome))
