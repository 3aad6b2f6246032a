#include "daemon/members.h"
#include "support/unit.h"

static struct device device;
static struct member_history history;
static struct counters counters;
static uint64_t now;
static uint32_t generation;

/* Returns how far the generation has risen since the last call. */
static uint32_t update(void)
{
	uint32_t before = generation;

	members_update(&device, &history, &counters, now);
	generation = device.map_generation;
	return generation - before;
}

static uint32_t update_at_deadline(void)
{
	now = members_deadline(&device, &history) - 1;
	assert_int_equal(update(), 0);
	now++;
	return update();
}

static void start(enum device_form form, bool second_is_standby)
{
	device = (struct device){ .form = form, .member_count = 2 };
	memset(&history, 0, sizeof(history));
	memset(&counters, 0, sizeof(counters));
	device.members[0].carrier = device.members[1].carrier = true;
	device.members[1].standby = second_is_standby;
	now = 100 * SECOND;
	update();
	assert_int_equal(update(), 0);
}

static void expect_quiet_after(uint64_t failovers)
{
	assert_int_equal(members_deadline(&device, &history), NEVER);
	assert_int_equal(counters.cells[COUNTER_FAILOVERS], failovers);
}

static void disable_first(void)
{
	members_set_disabled(&device, &history, &device.members[0], true, now);
}

TEST(lost_carrier_asks_for_retransmission_now_and_once_the_peer_knows)
{
	start(FORM_BOND, false);
	device.members[0].carrier = false;
	assert_int_equal(update(), 1);
	assert_in_range(members_deadline(&device, &history) - now, CARRIER_POLL_INTERVAL,
			10 * MILLISECOND);
	assert_int_equal(update_at_deadline(), 1);
	expect_quiet_after(1);
}

TEST(a_disabled_interface_asks_again_when_it_can_receive)
{
	start(FORM_BOND, false);
	disable_first();
	assert_int_equal(update(), 1);
	assert_int_equal(update_at_deadline(), 1);
	assert_int_equal(now, device.members[0].deaf_until);
	expect_quiet_after(1);
}

TEST(a_simulated_member_asks_once_as_it_leaves_and_once_as_it_returns)
{
	start(FORM_LOCAL, false);
	disable_first();
	assert_int_equal(update(), 1);
	expect_quiet_after(1);
	members_set_disabled(&device, &history, &device.members[0], false, now);
	assert_int_equal(update(), 0);
	assert_int_equal(update_at_deadline(), 1);
	expect_quiet_after(1);
}

TEST(disabling_a_member_that_is_out_of_the_map_asks_too)
{
	start(FORM_LOCAL, false);
	disable_first();
	update();
	disable_first();
	assert_int_equal(update(), 1);
}

TEST(an_active_backup_failover_in_two_steps_counts_once_and_keeps_the_port)
{
	start(FORM_KERNEL_BOND, true);
	device.members[0].carrier = false;
	assert_int_equal(update(), 1);
	assert_int_equal(device.live_members, 1);
	assert_int_equal(update_at_deadline(), 1);
	device.members[0].standby = true;
	device.members[1].standby = false;
	assert_int_equal(update(), 1);
	assert_int_equal(bond_active_member(&device, (struct affinity){ 0 }), 1);
	expect_quiet_after(1);
}

TEST(losing_a_standby_member_is_no_failover)
{
	start(FORM_KERNEL_BOND, true);
	device.members[1].carrier = false;
	assert_int_equal(update(), 0);
	expect_quiet_after(0);
}

RUN_TESTS(CASE(lost_carrier_asks_for_retransmission_now_and_once_the_peer_knows),
	  CASE(a_disabled_interface_asks_again_when_it_can_receive),
	  CASE(a_simulated_member_asks_once_as_it_leaves_and_once_as_it_returns),
	  CASE(disabling_a_member_that_is_out_of_the_map_asks_too),
	  CASE(an_active_backup_failover_in_two_steps_counts_once_and_keeps_the_port),
	  CASE(losing_a_standby_member_is_no_failover))
