#include "progress/driver.h"
#include "support/dice.h"
#include "support/unit.h"

enum {
	SAYS_POLLING = 1 << ATTENTION_POLLING,
	SAYS_ASLEEP = 1 << ATTENTION_ASLEEP,
	SAYS_WATCHING = 1 << ATTENTION_WATCHING,
	WAKES = 1 << ATTENTIONS,
	WATCHES = 2 << ATTENTIONS,
	UNWATCHES = 4 << ATTENTIONS,
};

static const struct {
	enum driver from;
	enum driver_event event;
	enum driver to;
	unsigned int effects;
} transitions[] = {
	{ DRIVER_DORMANT, PROGRAM_USES, DRIVER_STANDBY, SAYS_WATCHING | WAKES },
	{ DRIVER_DORMANT, PROGRAM_POLLS, DRIVER_PROGRAM, SAYS_POLLING | WAKES | UNWATCHES },
	{ DRIVER_DORMANT, PROGRAM_LEAVES, DRIVER_DORMANT, 0 },
	{ DRIVER_DORMANT, THREAD_WAKES, DRIVER_THREAD, SAYS_POLLING },
	{ DRIVER_DORMANT, THREAD_NAPS, DRIVER_STANDBY, SAYS_WATCHING },
	{ DRIVER_DORMANT, THREAD_SLEEPS, DRIVER_DORMANT, SAYS_ASLEEP },

	{ DRIVER_STANDBY, PROGRAM_USES, DRIVER_STANDBY, 0 },
	{ DRIVER_STANDBY, PROGRAM_POLLS, DRIVER_PROGRAM, SAYS_POLLING | UNWATCHES },
	{ DRIVER_STANDBY, PROGRAM_LEAVES, DRIVER_STANDBY, 0 },
	{ DRIVER_STANDBY, THREAD_WAKES, DRIVER_THREAD, SAYS_POLLING },
	{ DRIVER_STANDBY, THREAD_NAPS, DRIVER_STANDBY, SAYS_WATCHING },
	{ DRIVER_STANDBY, THREAD_SLEEPS, DRIVER_DORMANT, SAYS_ASLEEP },

	{ DRIVER_THREAD, PROGRAM_USES, DRIVER_THREAD, 0 },
	{ DRIVER_THREAD, PROGRAM_POLLS, DRIVER_PROGRAM, SAYS_POLLING | UNWATCHES },
	{ DRIVER_THREAD, PROGRAM_LEAVES, DRIVER_THREAD, 0 },
	{ DRIVER_THREAD, THREAD_WAKES, DRIVER_THREAD, 0 },
	{ DRIVER_THREAD, THREAD_NAPS, DRIVER_STANDBY, SAYS_WATCHING },
	{ DRIVER_THREAD, THREAD_SLEEPS, DRIVER_DORMANT, SAYS_ASLEEP },

	{ DRIVER_PROGRAM, PROGRAM_USES, DRIVER_PROGRAM, 0 },
	{ DRIVER_PROGRAM, PROGRAM_POLLS, DRIVER_PROGRAM, 0 },
	{ DRIVER_PROGRAM, PROGRAM_LEAVES, DRIVER_STANDBY, SAYS_WATCHING | WATCHES },
	{ DRIVER_PROGRAM, THREAD_WAKES, DRIVER_PROGRAM, 0 },
	{ DRIVER_PROGRAM, THREAD_NAPS, DRIVER_PROGRAM, 0 },
	{ DRIVER_PROGRAM, THREAD_SLEEPS, DRIVER_PROGRAM, 0 },
};

TEST(every_state_answers_every_event)
{
	assert_int_equal(ARRAY_SIZE(transitions), DRIVERS * DRIVER_EVENTS);
	for_each_row(row, transitions)
	{
		struct driver_step step = driver_step(row->from, row->event);

		assert_int_equal(row->from * DRIVER_EVENTS + row->event, row - transitions);
		assert_int_equal(step.next, row->to);
		assert_int_equal(step.publishes << step.attention | step.wakes_thread * WAKES |
					 step.watches_sockets * WATCHES |
					 step.unwatches_sockets * UNWATCHES,
				 row->effects);
	}
}

/* A lane as its thread, its program and a sender see it, with only the steps' effects to go by. */
struct world {
	enum driver driver;
	enum {
		AWAKE,
		NAPPING,
		ASLEEP
	} thread;
	bool program_polls, sockets_watched;
	enum attention attention;
	uint32_t announcements, woken_at;
};

static void happen(struct world *world, enum driver_event event)
{
	struct driver_step step = driver_step(world->driver, event);

	assert_false(step.watches_sockets && world->sockets_watched);
	assert_false(step.unwatches_sockets && !world->sockets_watched);
	world->driver = step.next;
	world->sockets_watched ^= step.watches_sockets || step.unwatches_sockets;
	if (step.publishes) {
		world->attention = step.attention;
		world->announcements++;
	}
	if (step.wakes_thread)
		world->thread = AWAKE;
}

static void program_acts(struct world *world, enum driver_event event)
{
	happen(world, event);
	if (event != PROGRAM_USES)
		world->program_polls = event == PROGRAM_POLLS;
	if (event != PROGRAM_LEAVES)
		assert_int_not_equal(world->thread, ASLEEP);
}

/* A timer can wake it at any time. It sleeps for good only if the lane is left dormant. */
static void thread_acts(struct world *world, enum driver_event event)
{
	uint32_t before = world->announcements;

	world->thread = AWAKE;
	happen(world, event);
	if (event == THREAD_WAKES)
		return;
	world->thread = world->driver == DRIVER_DORMANT ? ASLEEP : NAPPING;
	if (!world->program_polls)
		assert_int_equal(world->announcements, before + 1);
}

static void frame_arrives(struct world *world)
{
	if (world->attention != ATTENTION_POLLING && world->woken_at != world->announcements) {
		world->woken_at = world->announcements;
		world->thread = AWAKE;
	}
	assert_true(world->program_polls || world->thread == AWAKE);
}

TEST(somebody_always_hears_of_work)
{
	for (uint64_t seed = 1; seed <= 200; seed++) {
		struct world world = { .thread = ASLEEP,
				       .sockets_watched = true,
				       .attention = ATTENTION_ASLEEP,
				       .announcements = 1 };
		uint64_t dice = seed;

		for (int i = 0; i < 1000; i++) {
			uint32_t event = roll(&dice, DRIVER_EVENTS + 1);

			if (event == DRIVER_EVENTS)
				frame_arrives(&world);
			else if (event <= PROGRAM_LEAVES)
				program_acts(&world, event);
			else
				thread_acts(&world, event);
			assert_int_equal(world.driver == DRIVER_PROGRAM, world.program_polls);
			assert_int_equal(world.sockets_watched, !world.program_polls);
			assert_false(world.program_polls && world.thread == ASLEEP);
			assert_false(world.program_polls && world.attention != ATTENTION_POLLING);
			assert_false(world.thread == ASLEEP && world.attention != ATTENTION_ASLEEP);
		}
	}
}

RUN_TESTS(CASE(every_state_answers_every_event), CASE(somebody_always_hears_of_work))
