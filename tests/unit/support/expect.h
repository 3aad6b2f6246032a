/* Assertions about the pair of QPs. */
#pragma once

#include "support/pair.h"
#include "support/unit.h"

#define ACK_TIMEOUT (4096ULL << 14)
#define RNR_DELAY (640 * MICROSECOND)

/* Runs each test with single packets and again with frames, which must look the same. */
#define RUN_PAIR_TESTS(...)                                      \
	int main(void)                                           \
	{                                                        \
		struct CMUnitTest tests[] = { __VA_ARGS__ };     \
		return run_pair_tests(tests, ARRAY_SIZE(tests)); \
	}

int run_pair_tests(struct CMUnitTest *tests, size_t count);
/* For the next row of a table: back to the test's starting point. */
void start_over(void);
/* Takes a page of the end's memory away, as munmap() would. */
void revoke_page(struct end *end, uint32_t offset);

/* Takes designated values. Any other counter but the rx_roce_good pair must be zero. */
#define expect_counters(end, ...) \
	assert_true(counters_are(end, (const uint64_t[NAMED_COUNTERS]){ __VA_ARGS__ }))
bool counters_are(const struct end *end, const uint64_t *expected);

#define expect_events(end, ...)                                               \
	do {                                                                  \
		const enum ibv_event_type events_[] = { __VA_ARGS__ };        \
		assert_int_equal((end)->event_count, ARRAY_SIZE(events_));    \
		assert_memory_equal((end)->events, events_, sizeof(events_)); \
	} while (0)

#define expect_completion(cq, id, wc_status)             \
	({                                               \
		struct completion wc_ = { 0 };           \
		assert_true(poll_cq(cq, &wc_));          \
		assert_int_equal(wc_.status, wc_status); \
		assert_int_equal(wc_.wr_id, id);         \
		wc_;                                     \
	})
#define expect_sent(id, status) expect_completion(&a.send_cq, id, status)
#define expect_received(id, status) expect_completion(&b.receive_cq, id, status)
#define expect_empty(cq) assert_int_equal(ring_count(&(cq)->ring), 0)

#define expect_packet(end, index, packet_opcode, n)                                 \
	do {                                                                        \
		assert_true((index) < (end)->packets_sent);                         \
		assert_int_equal((end)->trace[index].packet.opcode, packet_opcode); \
		assert_int_equal((end)->trace[index].packet.psn, psn_at(n));        \
	} while (0)

#define expect_answer(index, aeth_syndrome, n)                                   \
	do {                                                                     \
		expect_packet(&b, index, OP_ACKNOWLEDGE, n);                     \
		assert_int_equal(b.trace[index].packet.syndrome, aeth_syndrome); \
	} while (0)

#define expect_copied(offset, length) \
	assert_memory_equal(a.memory + (offset), b.memory + (offset), length)

/* Nothing is left of the requests: no share of the budget, no timer. */
#define expect_idle(end)                                                \
	do {                                                            \
		assert_int_equal((end)->transport.sends_pending, 0);    \
		assert_int_equal((end)->transport.budget.used, 0);      \
		assert_int_equal(qp_deadline(&(end)->qp), NEVER);       \
		assert_int_equal(ring_count(&(end)->qp.send_queue), 0); \
	} while (0)

static inline uint64_t *word_at(const struct end *end, uint32_t offset)
{
	return (uint64_t *)(end->memory + offset);
}
