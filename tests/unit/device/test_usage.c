#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "device/state.h"
#include "support/unit.h"

static const struct claim region = { RESOURCE_MR, RESOURCE_MEMORY, 40, 0 };
static struct state *state;
static struct usage *usage;
static enum resource lacking;

static void start(uint64_t regions, uint64_t bytes)
{
	state = mmap(NULL, sizeof(*state), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	state->device_count = 1;
	state->processes_used = 2;
	usage = &state->devices[0].usage;
	usage->limit[RESOURCE_MR] = regions;
	usage->limit[RESOURCE_MEMORY] = bytes;
}

static int take(unsigned int process)
{
	return usage_take(state, 0, process, &region, &lacking);
}

TEST(a_limit_holds_across_processes)
{
	start(2, UNLIMITED);
	assert_int_equal(take(0) + take(1), 0);
	assert_int_equal(take(0), -ENOMEM);
	assert_int_equal(lacking, RESOURCE_MR);
	usage_return(state, 0, 1, &region);
	assert_int_equal(take(0), 0);
	assert_int_equal(usage->high_water[RESOURCE_MEMORY], 80);
}

TEST(a_refusal_takes_nothing)
{
	start(10, 79);
	assert_int_equal(take(0), 0);
	assert_int_equal(take(0), -ENOMEM);
	assert_int_equal(lacking, RESOURCE_MEMORY);
	assert_int_equal(usage_current(state, 0, RESOURCE_MR), 1);
}

TEST(a_dead_process_leaves_true_totals)
{
	start(3, UNLIMITED);
	assert_int_equal(take(0) + take(1), 0);
	state->processes[1].held[0][RESOURCE_MR]++; /* it died halfway through a claim */
	usage_return_all(state, 1);
	assert_int_equal(usage_current(state, 0, RESOURCE_MR), 1);
	assert_int_equal(usage_current(state, 0, RESOURCE_MEMORY), 40);
	assert_int_equal(usage->high_water[RESOURCE_MEMORY], 80);
}

/* Returns whether the one region that there is was never another's too. */
static bool take_turns(unsigned int process)
{
	uint32_t *holders = &state->last_fault_id;
	bool alone = true;

	for (int taken = 0; taken < 20000;) {
		if (take(process))
			continue;
		taken++;
		alone &= fetch_add(holders, 1) == 0;
		fetch_add(holders, -1);
		usage_return(state, 0, process, &region);
	}
	return alone;
}

TEST(racing_processes_never_pass_the_limit)
{
	pid_t child;
	int status;

	start(1, UNLIMITED);
	child = fork();
	if (!child)
		_exit(!take_turns(1));
	assert_true(take_turns(0));
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	assert_int_equal(usage->high_water[RESOURCE_MR], 1);
	assert_int_equal(usage_current(state, 0, RESOURCE_MR), 0);
}

RUN_TESTS(CASE(a_limit_holds_across_processes), CASE(a_refusal_takes_nothing),
	  CASE(a_dead_process_leaves_true_totals), CASE(racing_processes_never_pass_the_limit))
