#include "device/bond.h"
#include "support/flows.h"
#include "support/unit.h"

#define USERS_EACH 210

static struct device device;

static void set_members(uint32_t count, uint32_t live_bits)
{
	device = (struct device){ .member_count = count };
	for (uint32_t i = 0; i < count; i++)
		device.members[i].live = live_bits >> i & 1;
	bond_remap(&device);
}

static void expect_fair_shares(uint32_t count, uint32_t live_bits)
{
	uint32_t users[MAX_MEMBERS] = { 0 };
	uint32_t fair = count * USERS_EACH / __builtin_popcount(live_bits);

	set_members(count, live_bits);
	for (uint32_t i = 0; i < count * USERS_EACH; i++) {
		struct affinity affinity = bond_next_in_rotation(&device);
		unsigned int active = bond_active_member(&device, affinity);

		assert_int_equal(affinity.member, i % count);
		assert_true(device.members[active].live);
		assert_true(active == affinity.member || !device.members[affinity.member].live);
		users[active]++;
	}
	for (uint32_t i = 0; i < count; i++)
		if (device.members[i].live)
			assert_in_range(users[i], fair - 4, fair + 4);
}

TEST(only_users_of_dead_members_move_and_they_spread_evenly)
{
	for (uint32_t count = 2; count <= MAX_MEMBERS; count++)
		for (uint32_t live_bits = 1; live_bits < 1U << count; live_bits++)
			expect_fair_shares(count, live_bits);
}

TEST(with_no_live_member_users_stay_where_they_are)
{
	set_members(3, 0);
	assert_int_equal(bond_active_member(&device, (struct affinity){ 2, 5 }), 2);
	set_members(0, 0);
	assert_int_equal(bond_active_member(&device, bond_next_in_rotation(&device)), 0);
}

TEST(source_ports_reach_every_member)
{
	struct flow flow = sample_flow(false);
	uint32_t users[4] = { 0 };

	set_members(4, 0xf);
	for (uint32_t label = 0; label < 1024; label++) {
		flow.source_port = flow_label_to_port(label);
		users[bond_hash(&device, &flow).member]++;
	}
	for_each_row(count, users) assert_int_equal(*count, 256);
}

TEST(a_standby_member_carries_nothing_and_adds_no_rate)
{
	for (uint32_t active = 0; active < 3; active++) {
		set_members(3, 7);
		for (uint32_t i = 0; i < 3; i++)
			device.members[i].standby = i != active;
		bond_remap(&device);
		for (uint32_t i = 0; i < USERS_EACH; i++)
			assert_int_equal(
				bond_active_member(&device, bond_next_in_rotation(&device)),
				active);
		assert_int_equal(device_rate(&device).gigabits, 100);
	}
}

TEST(a_broadcasting_bond_has_one_members_rate)
{
	set_members(2, 3);
	assert_int_equal(device_rate(&device).gigabits, 200);
	device.broadcasts = true;
	assert_int_equal(device_rate(&device).gigabits, 100);
}

TEST(the_generation_rises_only_when_the_map_changes)
{
	for (uint32_t before = 0; before < 8; before++) {
		for (uint32_t after = 0; after < 8; after++) {
			uint32_t generation;

			set_members(3, before);
			generation = device.map_generation;
			for (uint32_t i = 0; i < 3; i++)
				device.members[i].live = after >> i & 1;
			bond_remap(&device);
			assert_int_equal(device.map_generation - generation, before != after);
		}
	}
}

RUN_TESTS(CASE(a_standby_member_carries_nothing_and_adds_no_rate),
	  CASE(a_broadcasting_bond_has_one_members_rate),
	  CASE(the_generation_rises_only_when_the_map_changes),
	  CASE(only_users_of_dead_members_move_and_they_spread_evenly),
	  CASE(with_no_live_member_users_stay_where_they_are),
	  CASE(source_ports_reach_every_member))
