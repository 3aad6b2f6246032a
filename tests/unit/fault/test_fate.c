#include "base/clock.h"
#include "fault/fate.h"
#include "fault/parse.h"
#include "support/unit.h"

#define WIRE_SIZE 1000
#define RATE "rate=80mbit,direction=both"
#define PACKET_TIME (100 * MICROSECOND) /* at that rate */

#define set_rules(...) set_rule_list((const char *const[]){ __VA_ARGS__, NULL })

static struct fault_rule rules[MAX_FAULT_RULES];
static struct fault_history history;
static struct fault_cursor cursor = { .history = &history };
static struct fate fate;

static void set_rule_list(const char *const *texts)
{
	struct reason reason;

	memset(rules, 0, sizeof(rules));
	cursor.stream++;
	for (unsigned int i = 0; texts[i]; i++) {
		assert_int_equal(fault_rule_parse(texts[i], &rules[i], &reason), 0);
		rules[i].id = i + 1;
	}
}

static bool draw(enum fault_direction direction, uint64_t now)
{
	static const union ibv_gid peer;
	struct fault_event event = { 0, direction, TRAFFIC_WRITE, 17, &peer, false };

	return fate_draw(rules, &cursor, &event, WIRE_SIZE, now, &fate);
}

TEST(each_rule_has_its_own_effect)
{
	static const char *const texts[] = { "drop=100%", "duplicate=100%", "reorder=100%",
					     "ecn=100%", "corrupt=100%" };
	const bool *effects[] = { &fate.lost, &fate.duplicated, &fate.overtaken, &fate.marked,
				  &fate.corrupted };

	for_each_row(text, texts)
	{
		set_rules(*text);
		assert_true(draw(DIRECTION_TX, SECOND));
		for_each_row(effect, effects)
			assert_int_equal(**effect, effect - effects == text - texts);
		assert_int_equal(fate.release + fate.pause_until, 0);
	}
}

TEST(rules_on_messages_leave_packets_alone)
{
	set_rules("memory,direction=tx");
	assert_false(draw(DIRECTION_TX, SECOND));
	assert_int_equal(rules[0].fired, 0);
}

TEST(effects_add_up_until_the_packet_is_lost)
{
	set_rules("ecn=100%", "delay=1ms", "delay=2ms", "drop=100%,after=1", "duplicate=100%");
	draw(DIRECTION_TX, SECOND);
	assert_true(fate.marked && fate.duplicated && !fate.lost);
	assert_int_equal(fate.release, SECOND + 3 * MILLISECOND);
	draw(DIRECTION_TX, SECOND);
	assert_true(fate.lost && !fate.duplicated);
	assert_int_equal(rules[4].fired, 1);
}

TEST(jitter_spreads_a_delay_to_both_sides)
{
	uint64_t earliest = NEVER, latest = 0;

	set_rules("delay=100ns,jitter=10ns,seed=1");
	for (int i = 0; i < 1000; i++) {
		draw(DIRECTION_TX, SECOND);
		earliest = min_u64(earliest, fate.release);
		latest = max_u64(latest, fate.release);
	}
	assert_int_equal(earliest, SECOND + 90);
	assert_int_equal(latest, SECOND + 110);
}

TEST(a_capped_path_spaces_packets_and_pauses_their_sender)
{
	set_rules("ecn=0%", RATE);
	assert_true(fate_caps_rate(rules));
	for (uint64_t queued = 1; queued <= 1000; queued++) {
		draw(DIRECTION_TX, SECOND);
		assert_false(fate.lost);
		assert_int_equal(fate.release, SECOND + queued * PACKET_TIME);
		assert_int_equal(fate.pause_until > SECOND, queued * PACKET_TIME > MILLISECOND);
	}
	/* The other direction has its own queue, and an idle path saves nothing up. */
	draw(DIRECTION_RX, SECOND);
	assert_int_equal(fate.release, SECOND + PACKET_TIME);
	draw(DIRECTION_TX, 2 * SECOND);
	assert_int_equal(fate.release, 2 * SECOND + PACKET_TIME);
	rules[1].id = 0;
	assert_false(fate_caps_rate(rules));
}

TEST(a_capped_path_drops_arrivals_that_it_cannot_queue)
{
	unsigned int accepted = 0;

	set_rules(RATE);
	for (int i = 0; i < 1000; i++) {
		draw(DIRECTION_RX, SECOND);
		accepted += !fate.lost;
	}
	assert_int_equal(accepted, 1 + 20 * MILLISECOND / PACKET_TIME);
	draw(DIRECTION_RX, SECOND + PACKET_TIME);
	assert_false(fate.lost);
}

RUN_TESTS(CASE(each_rule_has_its_own_effect), CASE(rules_on_messages_leave_packets_alone),
	  CASE(effects_add_up_until_the_packet_is_lost), CASE(jitter_spreads_a_delay_to_both_sides),
	  CASE(a_capped_path_spaces_packets_and_pauses_their_sender),
	  CASE(a_capped_path_drops_arrivals_that_it_cannot_queue))
