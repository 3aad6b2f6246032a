#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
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

static void expect_in_force(const struct state *state, const char *expected)
{
	char ids[64] = "";

	for_each_fault_rule(rule, state->faults)
		text_append(ids, sizeof(ids), "%s%u", ids[0] ? " " : "", rule->id);
	assert_string_equal(ids, expected);
	assert_int_equal(state->intercepting, !!ids[0]);
}

TEST(a_removal_spares_the_other_rules)
{
	struct state *state = new_state();

	for (int i = 0; i < 3; i++)
		fault_table_add(state, &drop, &reason);
	assert_int_equal(fault_table_remove(state, 1, &reason), 0);
	fault_table_add(state, &drop, &reason);
	expect_in_force(state, "2 3 4");
	assert_int_equal(fault_table_remove(state, 1, &reason), -ENOENT);
	assert_contains(reason.text, "ended");
	assert_int_equal(fault_table_remove(state, 0, &reason), -ENOENT);
	for (uint32_t id = 2; id <= 4; id++)
		assert_int_equal(fault_table_remove(state, id, &reason), 0);
	expect_in_force(state, "");
	assert_int_equal(state->faults_cleared, 4);
}

TEST(slots_go_round_a_lasting_rule_and_keep_the_total_of_firings)
{
	struct state *state = new_state();
	uint64_t total;

	fault_table_add(state, &drop, &reason);
	for (int i = 0; i < 1000; i++) {
		assert_int_equal(fault_table_add(state, &drop, &reason), 0);
		for_each_fault_rule(rule, state->faults)
			rule->fired += rule->id != 1;
		fault_table_remove(state, state->last_fault_id, &reason);
	}
	expect_in_force(state, "1");
	total = state->former_firings;
	for_each_row(rule, state->faults) total += rule->fired;
	assert_int_equal(total, 1000);
}

TEST(a_rule_ends_with_its_duration)
{
	struct state *state = new_state();
	uint64_t start = clock_now(), deadline;

	fault_table_add(state, &(struct fault_rule){ .kind = FAULT_DROP, .duration = SECOND },
			&reason);
	fault_table_add(state, &drop, &reason);
	deadline = fault_table_deadline(state);
	assert_in_range(deadline, start + SECOND, clock_now() + SECOND);
	assert_false(fault_table_expire(state, deadline - 1));
	expect_in_force(state, "1 2");
	assert_true(fault_table_expire(state, deadline));
	expect_in_force(state, "2");
	assert_int_equal(fault_table_deadline(state), NEVER);
}

RUN_TESTS(CASE(a_removal_spares_the_other_rules),
	  CASE(slots_go_round_a_lasting_rule_and_keep_the_total_of_firings),
	  CASE(a_rule_ends_with_its_duration), CASE(a_clear_frees_every_slot_and_is_counted),
	  CASE(a_capture_goes_on_intercepting_after_a_clear),
	  CASE(a_rule_for_a_missing_device_is_refused))
