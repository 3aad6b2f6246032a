#include "daemon/lanes.h"
#include "support/unit.h"

static struct state_file file;
static struct lanes lanes;
static struct reason reason;

/* Host a has two devices and host b one. Process N is on host N. */
static void start(void)
{
	file.fd = memory_file("state", sizeof(struct state));
	file.state = memory_map(file.fd, 0, sizeof(struct state));
	assert_int_equal(host_list_parse(&file.state->settings.hosts, "a:2,b", &reason), 0);
	file.state->device_count = 3;
	file.state->hosts[1].first_device = 2;
	file.state->devices[2].host = file.state->processes[1].host = 1;
	lanes_init(&lanes, &file, NULL, NULL);
}

static uint32_t claim(unsigned int host)
{
	int lane = lanes_find_free(&lanes, host, &reason);

	assert_true(lane > 0);
	assert_int_equal(lanes_claim(&lanes, lane, host, &reason), 0);
	return lane;
}

static uint64_t sent_by(unsigned int device)
{
	struct snapshot snapshot;

	state_snapshot(file.state, device, &snapshot);
	return snapshot.counters.cells[COUNTER_TX_PKTS];
}

TEST(a_free_lane_waits_for_its_own_host)
{
	start();
	assert_int_equal(claim(0), 1);
	lanes_release(&lanes, 1, true);
	assert_int_equal(claim(1), 2);
	assert_int_equal(claim(0), 1);
}

TEST(a_lane_that_changes_hosts_leaves_its_counts_behind)
{
	struct counters *counters;

	start();
	while (claim(0) < MAX_LANES - 1)
		;
	assert_int_equal(lanes_find_free(&lanes, 1, &reason), -ENOMEM);
	counters = file.state->records[5].counters;
	count(&counters[0], COUNTER_TX_PKTS, 3);
	count(&counters[1], COUNTER_TX_PKTS, 4);
	lanes_release(&lanes, 5, true);
	assert_int_equal(claim(1), 5);
	count(&counters[0], COUNTER_TX_PKTS, 9);
	assert_true(sent_by(0) == 3 && sent_by(1) == 4 && sent_by(2) == 9);
	state_reset_host(file.state, 0);
	assert_true(sent_by(0) == 0 && sent_by(1) == 0 && sent_by(2) == 9);
}

RUN_TESTS(CASE(a_free_lane_waits_for_its_own_host),
	  CASE(a_lane_that_changes_hosts_leaves_its_counts_behind))
