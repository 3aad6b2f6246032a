/* Whatever the network does, RC delivers each message once, in order and intact. */
#include <stdlib.h>

#include "support/dice.h"
#include "support/expect.h"

#define SEEDS 300 /* UROCE_TEST_SEEDS asks for more */
#define MESSAGES 80
#define SLOT 4096
#define IN_QUEUE 24

/* Each message has a slot in each of three areas. The word that atomics work on comes last. */
enum {
	SOURCE = 0,
	PUSHED = MESSAGES * SLOT,
	FETCHED = 2 * PUSHED,
	TALLY = 3 * PUSHED
};

struct message {
	enum ibv_wr_opcode opcode;
	uint32_t length;
	uint64_t atomics_before;
	bool signalled;
};

/* One direction of the conversation. The indexes are of messages. */
struct stream {
	struct end *from, *to;
	struct message messages[MESSAGES];
	uint32_t posted, completed, receives_posted, received;
	uint64_t atomics, sends, writes;
};

static uint64_t seed, dice;

#define check(condition)                                                                  \
	do {                                                                              \
		if (!(condition))                                                         \
			fail_msg("seed %lu: %s; a: %s; b: %s", seed, #condition, a.cause, \
				 b.cause);                                                \
	} while (0)

static bool is_send(const struct message *message)
{
	return message->opcode == IBV_WR_SEND || message->opcode == IBV_WR_SEND_WITH_IMM;
}

static bool is_atomic(const struct message *message)
{
	return message->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
	       message->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static bool pushes(const struct message *message)
{
	return !is_atomic(message) && message->opcode != IBV_WR_RDMA_READ;
}

static bool takes_receive(const struct message *message)
{
	return is_send(message) || message->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static uint32_t pick_length(void)
{
	uint32_t mtu = mtu_to_bytes(setup.attr.path_mtu);

	if (roll(&dice, 2))
		return roll(&dice, SLOT);
	return clamp_u64(mtu * roll(&dice, 4) + roll(&dice, 3), 1, SLOT) - 1;
}

static void plan(struct stream *stream, struct end *from)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND,
		IBV_WR_SEND_WITH_IMM,
		IBV_WR_RDMA_WRITE,
		IBV_WR_RDMA_WRITE_WITH_IMM,
		IBV_WR_RDMA_READ,
		IBV_WR_RDMA_READ,
		IBV_WR_ATOMIC_CMP_AND_SWP,
		IBV_WR_ATOMIC_FETCH_AND_ADD,
		IBV_WR_ATOMIC_WRITE,
	};

	*stream = (struct stream){ .from = from, .to = from->peer };
	fill(from, SOURCE, PUSHED);
	for_each_row(message, stream->messages)
	{
		message->opcode = opcodes[roll(&dice, ARRAY_SIZE(opcodes))];
		message->length = is_atomic(message) || message->opcode == IBV_WR_ATOMIC_WRITE
					  ? 8
					  : pick_length();
		message->atomics_before = stream->atomics;
		message->signalled = roll(&dice, 4);
		stream->atomics += is_atomic(message);
		stream->sends += is_send(message);
		stream->writes += pushes(message) && !is_send(message);
	}
	stream->messages[MESSAGES - 1].signalled = true;
}

static void post_next(struct stream *stream)
{
	uint32_t index = stream->posted++, slot = index * SLOT;
	const struct message *message = &stream->messages[index];
	struct send_wqe *request =
		post(stream->from, message->opcode, slot + (pushes(message) ? SOURCE : FETCHED),
		     message->length);

	request->flags = (message->signalled ? IBV_SEND_SIGNALED : 0) |
			 (roll(&dice, 10) ? 0 : IBV_SEND_FENCE);
	request->immediate = index;
	if (!is_atomic(message)) {
		request->remote.address =
			address_of(stream->to, slot + (pushes(message) ? PUSHED : SOURCE));
		return;
	}
	request->remote.address = address_of(stream->to, TALLY);
	request->remote.swap = message->atomics_before + 1;
	if (message->opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
		request->remote.compare_add = message->atomics_before;
}

static void check_effect(const struct stream *stream, uint32_t index)
{
	static const uint8_t untouched[SLOT];
	const struct message *message = &stream->messages[index];
	const struct end *source = pushes(message) ? stream->from : stream->to;
	const uint8_t *copy =
		source->peer->memory + (pushes(message) ? PUSHED : FETCHED) + index * SLOT;

	if (is_atomic(message)) {
		check(*word_at(stream->from, FETCHED + index * SLOT) == message->atomics_before);
		return;
	}
	check(!memcmp(copy, source->memory + SOURCE + index * SLOT, message->length));
	check(!memcmp(copy + message->length, untouched, SLOT - message->length));
}

static void take_send_completions(struct stream *stream)
{
	struct completion completion;

	while (poll_cq(&stream->from->send_cq, &completion)) {
		check(completion.status == IBV_WC_SUCCESS && stream->completed < MESSAGES);
		while (!stream->messages[stream->completed].signalled)
			check_effect(stream, stream->completed++);
		check(completion.wr_id == stream->completed);
		check_effect(stream, stream->completed++);
	}
}

static uint32_t next_with_receive(const struct stream *stream, uint32_t index)
{
	while (index < MESSAGES && !takes_receive(&stream->messages[index]))
		index++;
	return index;
}

static void take_receive_completions(struct stream *stream)
{
	struct completion completion;

	while (poll_cq(&stream->to->receive_cq, &completion)) {
		uint32_t index = next_with_receive(stream, stream->received);

		check(completion.status == IBV_WC_SUCCESS && completion.wr_id == index);
		check(completion.byte_len == stream->messages[index].length);
		check(stream->messages[index].opcode == IBV_WR_SEND ||
		      completion.immediate == htobe32(index));
		/* A receive vouches for every WRITE before it. */
		for (; stream->received <= index; stream->received++)
			if (pushes(&stream->messages[stream->received]))
				check_effect(stream, stream->received);
	}
}

/* Both sides dawdle, so that queues run dry and receives come late. */
static void act(struct stream *stream)
{
	uint32_t index = next_with_receive(stream, stream->receives_posted);

	take_send_completions(stream);
	take_receive_completions(stream);
	for (uint32_t burst = roll(&dice, 6); burst && stream->posted < MESSAGES; burst--)
		if (ring_count(&stream->from->qp.send_queue) < IN_QUEUE)
			post_next(stream);
	if (index < MESSAGES && roll(&dice, 3)) {
		post_receive(stream->to, PUSHED + index * SLOT, SLOT)->wr_id = index;
		stream->receives_posted = index + 1;
	}
}

static void check_totals(const struct stream *stream)
{
	const uint64_t *sent = stream->from->counters, *received = stream->to->counters;

	check(next_with_receive(stream, stream->received) == MESSAGES);
	check(*word_at(stream->to, TALLY) == stream->atomics);
	check(sent[COUNTER_TX_ATOMIC_REQ] == stream->atomics &&
	      received[COUNTER_RX_ATOMIC_REQUESTS] == stream->atomics);
	check(sent[COUNTER_TX_SEND_REQ] == stream->sends &&
	      received[COUNTER_RX_SEND_REQ] == stream->sends);
	check(sent[COUNTER_TX_WRITE_REQ] == stream->writes &&
	      received[COUNTER_RX_WRITE_REQUESTS] == stream->writes);
	check(sent[COUNTER_TX_READ_REQ] == sent[COUNTER_RX_READ_RESP]);
	check(!stream->from->failures && !stream->from->event_count);
	check(!stream->from->qp.requester.rd_atomic_in_flight);
	expect_idle(stream->from);
}

static void pick_conditions(bool lazy_clock)
{
	static const uint32_t odds[] = { 0, 0, 10, 50, 100 };
	static const uint64_t windows[] = { 0, 2 * KIB, 8 * KIB, 128 * KIB };

	start_over();
	if (setup.frame_packets > 1)
		setup.frame_packets = 2 + roll(&dice, 15);
	setup.lazy_clock = lazy_clock;
	setup.predicts = lazy_clock && seed % 2;
	setup.window = lazy_clock ? 0 : windows[roll(&dice, ARRAY_SIZE(windows))];
	setup.attr.path_mtu = IBV_MTU_256 + roll(&dice, 3);
	setup.attr.sq_psn = PSN_MASK - roll(&dice, 200);
	setup.attr.max_rd_atomic = setup.attr.max_dest_rd_atomic = 1 + roll(&dice, 6);
	setup.attr.min_rnr_timer = 1 + roll(&dice, 8);
	weather.lost = odds[roll(&dice, ARRAY_SIZE(odds))];
	weather.duplicated = odds[roll(&dice, ARRAY_SIZE(odds))];
	weather.delayed = odds[roll(&dice, ARRAY_SIZE(odds))];
	weather.dice = dice;
	pair_connect();
	a.marks_congestion = !lazy_clock && !roll(&dice, 8);
}

static void make_timing_hostile(struct end *end)
{
	static const char *const rules[] = { "late,hold=3us", "late=30%,hold=200us",
					     "unordered,hold=2us", "unordered,hold=100us",
					     "unordered=50%,hold=20us" };

	for (uint32_t count = 1 + roll(&dice, 2); count; count--)
		add_rule(end, rules[roll(&dice, ARRAY_SIZE(rules))])->seed = seed;
	if (roll(&dice, 2))
		end->region->access |= IBV_ACCESS_RELAXED_ORDERING;
}

static void converse(bool lazy_clock, bool hostile)
{
	struct stream streams[2];

	pick_conditions(lazy_clock);
	if (hostile) {
		make_timing_hostile(&a);
		make_timing_hostile(&b);
	}
	plan(&streams[0], &a);
	plan(&streams[1], &b);
	for (uint32_t steps = 0; streams[0].completed + streams[1].completed < 2 * MESSAGES;
	     steps++) {
		check(steps < 100000);
		for_each_row(stream, streams)
		{
			act(stream);
			stream->from->path_full = !roll(&dice, 20);
		}
		/* A full path drains far sooner than a timer runs out. */
		step(a.path_full || b.path_full ? now + LATENCY : NEVER / 2);
	}
	a.path_full = b.path_full = false;
	settle();
	for_each_row(stream, streams)
	{
		act(stream);
		check_totals(stream);
	}
	if (!weather.lost && !weather.duplicated && !weather.delayed)
		check(!a.counters[COUNTER_RECOVERABLE_ERRORS] &&
		      !b.counters[COUNTER_RECOVERABLE_ERRORS]);
}

static void try_seeds(bool lazy_clock, bool hostile)
{
	const char *asked = getenv("UROCE_TEST_SEEDS");
	uint64_t seeds = asked ? strtoull(asked, NULL, 10) : SEEDS;

	for (seed = 1; seed <= seeds; seed++) {
		dice = seed;
		converse(lazy_clock, hostile);
	}
}

TEST(every_message_arrives_once_in_order_and_intact)
{
	try_seeds(false, false);
}

TEST(the_same_holds_with_a_clock_that_is_read_late_and_with_prediction)
{
	try_seeds(true, false);
}

TEST(the_same_holds_under_hostile_timing)
{
	try_seeds(false, true);
}

RUN_PAIR_TESTS(CASE(every_message_arrives_once_in_order_and_intact),
	       CASE(the_same_holds_with_a_clock_that_is_read_late_and_with_prediction),
	       CASE(the_same_holds_under_hostile_timing))
