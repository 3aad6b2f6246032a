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

RUN_TESTS(CASE(only_users_of_dead_members_move_and_they_spread_evenly),
	  CASE(with_no_live_member_users_stay_where_they_are),
	  CASE(source_ports_reach_every_member))
