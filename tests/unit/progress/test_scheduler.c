#include "progress/scheduler.h"
#include "support/dice.h"
#include "support/unit.h"

#define MAX_SOURCES 200
#define QUEUES 6
#define ENDLESS UINT32_MAX
#define TURNS_PER_ROUND 8

/* A sender with packets to send, over a way that has only so much room. */
struct source {
	struct sender sender;
	uint32_t *room;
	uint32_t backlog, sent, runs;
	uint64_t waits_since; /* in packets that its way has carried */
	struct source *adds;  /* when it next runs */
};

static struct scheduler scheduler;
static struct tx_queue queues[QUEUES];
static uint32_t rooms[QUEUES];
static uint64_t carried[QUEUES];
static struct source sources[MAX_SOURCES];
static uint32_t source_count;

static void start(void)
{
	memset(queues, 0, sizeof(queues));
	memset(rooms, 0, sizeof(rooms));
	memset(carried, 0, sizeof(carried));
	source_count = 0;
	scheduler_init(&scheduler);
}

static uint64_t *carried_by_way(const struct source *source)
{
	return &carried[source->room - rooms];
}

static uint64_t waited(const struct source *source)
{
	return *carried_by_way(source) - source->waits_since;
}

static void give_work(struct source *source, uint32_t packets)
{
	if (!source->backlog)
		source->waits_since = *carried_by_way(source);
	source->backlog += packets;
	scheduler_add(&scheduler, &source->sender);
}

/* Every other one is a responder. */
static struct source *create(uint32_t queue, uint32_t way, uint32_t packets)
{
	struct source *source = &sources[source_count];

	*source = (struct source){ .sender = { .queue = &queues[queue],
					       .responds = source_count++ % 2 },
				   .room = &rooms[way] };
	if (packets)
		give_work(source, packets);
	return source;
}

static enum run_result send_packets(struct sender *sender, uint32_t *quantum_left)
{
	struct source *source = container_of(sender, struct source, sender);
	uint32_t packets = min_u64(min_u64(source->backlog, *source->room), *quantum_left);

	assert_true(source->backlog);
	assert_in_range(*quantum_left, 1, QUANTUM);
	source->runs++;
	source->backlog -= packets;
	source->sent += packets;
	*source->room -= packets;
	*quantum_left -= packets;
	*carried_by_way(source) += packets;
	if (packets)
		source->waits_since = *carried_by_way(source);
	if (source->adds)
		give_work(source->adds, 1);
	source->adds = NULL;
	if (!source->backlog)
		return RUN_IDLE;
	/* With neither room nor quantum left, a sender may give either answer. */
	return *quantum_left || (!*source->room && sender->responds) ? RUN_BLOCKED : RUN_MORE;
}

static bool run_round(void)
{
	return scheduler_run(&scheduler, send_packets);
}

static void withdraw(struct source *source)
{
	scheduler_remove(&source->sender);
	source->backlog = 0;
}

TEST(a_finished_sender_leaves_everything_idle)
{
	struct source *source;

	start();
	assert_false(run_round());
	source = create(0, 0, 3);
	give_work(source, 2);
	assert_true(sender_is_waiting(&source->sender));
	assert_false(tx_queue_is_idle(queues) || scheduler_is_idle(&scheduler));
	rooms[0] = ENDLESS;
	assert_false(run_round());
	assert_int_equal(source->sent, 5);
	assert_int_equal(source->runs, 1);
	assert_false(sender_is_waiting(&source->sender));
	assert_true(tx_queue_is_idle(queues) && scheduler_is_idle(&scheduler));
}

TEST(a_round_is_bounded_and_the_next_goes_on_from_there)
{
	start();
	rooms[0] = ENDLESS;
	for (int i = 0; i < 3 * TURNS_PER_ROUND; i++)
		create(0, 0, ENDLESS);
	for (uint32_t round = 1; round <= 3; round++) {
		assert_true(run_round());
		for (uint32_t i = 0; i < source_count; i++)
			assert_int_equal(sources[i].sent,
					 i < round * TURNS_PER_ROUND ? QUANTUM : 0);
	}
}

TEST(a_blocked_sender_keeps_its_place_for_one_quantum)
{
	start();
	create(0, 0, ENDLESS);
	create(0, 0, ENDLESS);
	for (uint32_t crumbs = 0; crumbs < 2 * QUANTUM; crumbs++) {
		assert_int_equal(sources[0].sent, min_u64(crumbs, QUANTUM));
		assert_int_equal(sources[1].sent, crumbs - sources[0].sent);
		rooms[0]++;
		assert_false(run_round());
		scheduler_add(&scheduler, &sources[0].sender);
	}
	rooms[0]++;
	run_round();
	assert_int_equal(sources[0].sent, QUANTUM + 1);
}

TEST(a_blocked_queue_holds_up_no_other)
{
	for (uint32_t open = 0; open < QUEUES; open++) {
		start();
		for (uint32_t i = 0; i < 2 * QUEUES; i++)
			create(i % QUEUES, i % QUEUES, ENDLESS);
		rooms[open] = ENDLESS;
		for (uint32_t round = 1; round <= 2 * QUEUES; round++) {
			assert_true(run_round());
			assert_int_equal(carried[open], round * TURNS_PER_ROUND * QUANTUM);
			/* A full way is tried once a round, and only by the first in its queue. */
			assert_int_equal(sources[(open + 1) % QUEUES].runs, round);
			assert_int_equal(sources[(open + 1) % QUEUES + QUEUES].runs, 0);
		}
	}
}

TEST(a_sender_added_in_mid_round_runs_by_the_next)
{
	for (uint32_t adder = 0; adder < 3; adder++) {
		for (uint32_t queue = 0; queue < 4; queue++) {
			struct source *added;

			start();
			rooms[0] = ENDLESS;
			for (uint32_t i = 0; i < 3; i++)
				create(i, 0, 1);
			sources[adder].adds = added = create(queue, 0, 0);
			run_round();
			assert_int_equal(scheduler_is_idle(&scheduler), added->sent);
			run_round();
			assert_int_equal(added->sent, 1);
			assert_true(scheduler_is_idle(&scheduler));
		}
	}
}

TEST(removing_a_blocked_sender_lets_the_next_run)
{
	start();
	create(0, 0, ENDLESS);
	create(0, 1, 5);
	rooms[0] = QUANTUM - 1;
	rooms[1] = ENDLESS;
	run_round();
	assert_int_equal(sources[1].sent, 0);
	withdraw(&sources[0]);
	assert_false(run_round());
	assert_int_equal(sources[1].sent, 5);
	assert_true(scheduler_is_idle(&scheduler));
}

TEST(an_emptied_queue_goes_idle_or_can_be_dropped)
{
	start();
	withdraw(create(0, 0, 1));
	withdraw(create(1, 0, 1));
	scheduler_drop_queue(&queues[1]);
	memset(&queues[1], 0xff, sizeof(queues[1]));
	assert_false(run_round());
	assert_true(tx_queue_is_idle(&queues[0]) && scheduler_is_idle(&scheduler));
}

static void free_crumbs(uint64_t *dice, uint32_t largest)
{
	for (uint32_t way = 0; way < QUEUES; way++)
		rooms[way] += roll(dice, 2) * roll(dice, largest + 1);
}

TEST(endless_senders_stay_within_a_quantum_of_each_other)
{
	for (uint64_t seed = 1; seed <= 40; seed++) {
		uint64_t dice = seed;
		uint32_t count = 2 + roll(&dice, MAX_SOURCES - 1), largest = 1 << seed % 12;

		start();
		while (source_count < count)
			create(0, 0, ENDLESS);
		while (carried[0] < 3ULL * count * QUANTUM) {
			free_crumbs(&dice, largest);
			run_round();
			/* They began in this order, so the first is ahead and the last behind. */
			for (uint32_t i = 1; i < count; i++)
				assert_true(sources[i].sent <= sources[i - 1].sent);
			assert_true(sources[0].sent - sources[count - 1].sent <= QUANTUM);
		}
	}
}

static void come_or_go(uint64_t *dice)
{
	struct source *source = &sources[roll(dice, source_count)];
	uint32_t choice = roll(dice, 8);

	if (choice == 0)
		withdraw(source);
	else if (choice == 1)
		source->adds = &sources[roll(dice, source_count)];
	else
		give_work(source, 1 + roll(dice, choice == 2 ? 10 * QUANTUM : 4));
}

TEST(nobody_waits_for_more_than_a_quantum_of_each_other_sender)
{
	for (uint64_t seed = 1; seed <= 60; seed++) {
		uint64_t dice = seed;
		uint32_t count = 2 + roll(&dice, seed % 2 ? 12 : MAX_SOURCES - 1);
		uint32_t members[QUEUES] = { 0 };

		start();
		while (source_count < count) {
			uint32_t queue = roll(&dice, QUEUES);

			create(queue, queue, 0);
			members[queue]++;
		}
		for (int round = 0; round < 2000; round++) {
			come_or_go(&dice);
			free_crumbs(&dice, 1 << seed % 9);
			run_round();
			for (struct source *source = sources; source < sources + count; source++) {
				uint64_t others = members[source->sender.queue - queues] - 1;

				assert_int_equal(sender_is_waiting(&source->sender),
						 source->backlog > 0);
				assert_true(!source->backlog || waited(source) <= others * QUANTUM);
			}
		}
		memset(rooms, 0x7f, sizeof(rooms));
		while (run_round() || !scheduler_is_idle(&scheduler))
			;
		for (uint32_t i = 0; i < count; i++)
			assert_int_equal(sources[i].backlog, 0);
	}
}

/* The first `sharing` queues go to one ring, and the others to rings that stay full. */
static void share_a_ring(uint32_t sharing, uint32_t others)
{
	start();
	for (uint32_t queue = 0; queue < sharing + others; queue++)
		create(queue, queue < sharing ? 0 : queue, ENDLESS);
}

static void expect_even_shares(uint32_t sharing)
{
	for (uint32_t i = 0; i < sharing; i++)
		assert_in_range(sources[i].sent, carried[0] / sharing * 8 / 10,
				carried[0] / sharing * 12 / 10);
}

TEST(queues_share_a_ring_that_frees_at_random)
{
	for (uint64_t seed = 1; seed <= 20; seed++) {
		uint32_t sharing = 2 + seed % (QUEUES - 1);
		uint64_t dice = seed;

		share_a_ring(sharing, 0);
		for (int round = 0; round < 20000; round++) {
			free_crumbs(&dice, 1 << seed % 8);
			run_round();
		}
		expect_even_shares(sharing);
	}
}

TEST(queues_share_a_ring_that_frees_at_a_steady_pace)
{
	for (uint32_t period = 1; period <= QUEUES; period++) {
		for (uint32_t sharing = 2; sharing <= QUEUES; sharing++) {
			share_a_ring(sharing, 0);
			for (uint32_t round = 0; round < 6000; round++) {
				rooms[0] += round % period ? 0 : 32;
				run_round();
			}
			expect_even_shares(sharing);
		}
	}
}

TEST(queues_share_a_ring_evenly_beside_queues_that_are_stuck)
{
	uint64_t dice = 1;

	share_a_ring(2, QUEUES - 2);
	for (int round = 0; round < 20000; round++) {
		rooms[0] += roll(&dice, 2) * 32;
		run_round();
	}
	expect_even_shares(2);
}

RUN_TESTS(CASE(a_finished_sender_leaves_everything_idle),
	  CASE(a_round_is_bounded_and_the_next_goes_on_from_there),
	  CASE(a_blocked_sender_keeps_its_place_for_one_quantum),
	  CASE(a_blocked_queue_holds_up_no_other),
	  CASE(a_sender_added_in_mid_round_runs_by_the_next),
	  CASE(removing_a_blocked_sender_lets_the_next_run),
	  CASE(an_emptied_queue_goes_idle_or_can_be_dropped),
	  CASE(endless_senders_stay_within_a_quantum_of_each_other),
	  CASE(nobody_waits_for_more_than_a_quantum_of_each_other_sender),
	  CASE(queues_share_a_ring_that_frees_at_random),
	  CASE(queues_share_a_ring_that_frees_at_a_steady_pace),
	  CASE(queues_share_a_ring_evenly_beside_queues_that_are_stuck))
