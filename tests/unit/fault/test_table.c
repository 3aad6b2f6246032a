#include "base/memory.h"
#include "fault/table.h"
#include "support/unit.h"

static const struct fault_rule drop = { .kind = FAULT_DROP };
static struct reason reason;

static struct state *new_state(void)
{
	struct state *state = memory_reserve(sizeof(*state));

	state->device_count = 1;
	return state;
}

TEST(a_clear_frees_every_slot_and_is_counted)
{
	struct state *state = new_state();

	for (uint32_t round = 1; round <= 2; round++) {
		for (int i = 0; i < MAX_FAULT_RULES; i++)
			assert_int_equal(fault_table_add(state, &drop, &reason), 0);
		assert_int_equal(fault_table_add(state, &drop, &reason), -ENOSPC);
		assert_true(state->intercepting);
		assert_int_equal(state->last_fault_id, round * MAX_FAULT_RULES);
		fault_table_clear(state);
		assert_false(state->intercepting);
		assert_int_equal(state->faults_cleared, round);
	}
}

TEST(a_capture_goes_on_intercepting_after_a_clear)
{
	struct state *state = new_state();

	state->capture.devices = 1;
	fault_table_clear(state);
	assert_true(state->intercepting);
}

TEST(a_rule_for_a_missing_device_is_refused)
{
	struct fault_rule rule = { .kind = FAULT_DROP, .devices = 2 };
	struct state *state = new_state();

	assert_int_equal(fault_table_add(state, &rule, &reason), -ENODEV);
	assert_false(state->intercepting);
}

RUN_TESTS(CASE(a_clear_frees_every_slot_and_is_counted),
	  CASE(a_capture_goes_on_intercepting_after_a_clear),
	  CASE(a_rule_for_a_missing_device_is_refused))
