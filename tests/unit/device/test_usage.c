#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/robust.h"
#include "device/state.h"
#include "support/unit.h"

static const struct claim region = { RESOURCE_MR, RESOURCE_MEMORY, 40 };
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
	robust_init(&usage->lock);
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
	assert_int_equal(usage->current[RESOURCE_MR], 1);
}

TEST(a_process_that_dies_holding_the_lock_leaves_true_totals)
{
	pid_t child;

	start(3, UNLIMITED);
	assert_int_equal(take(0) + take(1), 0);
	child = fork();
	if (!child) {
		robust_lock(&usage->lock);
		state->processes[1].held[0][RESOURCE_MR]++;
		_exit(0);
	}
	assert_int_equal(waitpid(child, NULL, 0), child);
	usage_return_all(state, 1);
	assert_int_equal(usage->current[RESOURCE_MR], 1);
	assert_int_equal(usage->current[RESOURCE_MEMORY], 40);
	assert_int_equal(usage->high_water[RESOURCE_MEMORY], 80);
}

RUN_TESTS(CASE(a_limit_holds_across_processes), CASE(a_refusal_takes_nothing),
	  CASE(a_process_that_dies_holding_the_lock_leaves_true_totals))
