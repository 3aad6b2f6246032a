/* The performance agent. The offsets here are from the specification, in bytes. */
#include "mgmt/pma.h"
#include "support/unit.h"
#include "wire/bytes.h"

#define TRANSACTION 0x1122334455667788

enum {
	CLASS_PORT_INFO = 0x01,
	NARROW = 0x12,
	EXTENDED = 0x1d
};
enum {
	LINK_DOWNED = 7,
	RCV_ERRORS = 8,
	XMIT_DISCARDS = 14,
	XMIT_DATA = 24,
	XMIT_PACKETS = 32,
	RCV_PACKETS = 36
};
enum {
	WIDE_XMIT_DATA = 8,
	WIDE_XMIT_PACKETS = 24,
	WIDE_UNICAST_XMIT = 40,
	WIDE_MULTICAST_XMIT = 56
};

static struct counters counters;
static struct port_baseline baseline;
static uint8_t mad[MAD_SIZE], *const data = mad + 64;

static void start(void)
{
	memset(&counters, 0, sizeof(counters));
	memset(&baseline, 0, sizeof(baseline));
	counters.cells[COUNTER_TX_BYTES] = 4000;
	counters.cells[COUNTER_TX_PKTS] = 10;
	counters.cells[COUNTER_MULTICAST_TX_PKTS] = 3;
	counters.cells[COUNTER_RX_PKTS] = 20;
}

static void compose(uint8_t method, uint16_t attribute, uint16_t select)
{
	memset(mad, 0, sizeof(mad));
	mad_encode_header(&(struct mad_header){ MAD_BASE_VERSION, MAD_CLASS_PERFORMANCE, 1, method,
						0, attribute, 0, TRANSACTION },
			  mad);
	data[1] = PORT_NUMBER;
	put_be16(data + 2, select);
}

static uint16_t answer_status(bool may_reset)
{
	assert_true(pma_answer(mad, &counters, &baseline, may_reset));
	assert_int_equal(mad_decode_header(mad).method, MAD_GET_RESPONSE);
	assert_int_equal(mad_decode_header(mad).transaction, TRANSACTION);
	return mad_decode_header(mad).status;
}

static void ask(uint8_t method, uint16_t attribute, uint16_t select)
{
	compose(method, attribute, select);
	assert_int_equal(answer_status(true), 0);
}

TEST(class_port_info_offers_wide_counters)
{
	ask(MAD_GET, CLASS_PORT_INFO, 0);
	assert_int_equal(get_be32(data), 0x01010200);
}

TEST(data_counts_in_words_and_a_get_resets_nothing)
{
	start();
	ask(MAD_GET, NARROW, 0xffff);
	assert_int_equal(get_be32(data + XMIT_DATA), 1000);
	assert_int_equal(get_be32(data + RCV_PACKETS), 20);
	ask(MAD_GET, EXTENDED, 0xffff);
	assert_int_equal(get_be64(data + WIDE_XMIT_DATA), 1000);
	assert_int_equal(get_be64(data + WIDE_UNICAST_XMIT), 7);
	assert_int_equal(get_be64(data + WIDE_MULTICAST_XMIT), 3);
}

TEST(narrow_counters_saturate_and_spare_their_neighbours)
{
	start();
	counters.cells[COUNTER_LINK_DOWNED] = 256;
	counters.cells[COUNTER_TX_ROCE_DISCARDS] = 65536;
	counters.cells[COUNTER_TX_PKTS] = 1ULL << 32;
	ask(MAD_GET, NARROW, 0);
	assert_int_equal(get_be16(data + LINK_DOWNED - 1), 0x00ff);
	assert_int_equal(get_be16(data + RCV_ERRORS), 0);
	assert_int_equal(get_be16(data + XMIT_DISCARDS), UINT16_MAX);
	assert_int_equal(get_be32(data + XMIT_PACKETS), UINT32_MAX);
	ask(MAD_GET, EXTENDED, 0);
	assert_int_equal(get_be64(data + WIDE_XMIT_PACKETS), 1ULL << 32);
}

TEST(a_reset_clears_what_it_selects_and_ends_saturation)
{
	start();
	counters.cells[COUNTER_TX_PKTS] = 1ULL << 40;
	ask(MAD_SET, NARROW, 1 << 14);
	assert_int_equal(get_be32(data + XMIT_PACKETS), 0);
	counters.cells[COUNTER_TX_PKTS] += 5;
	ask(MAD_SET, EXTENDED, 1 << 0);
	ask(MAD_GET, NARROW, 0);
	assert_int_equal(get_be32(data + XMIT_PACKETS), 5);
	assert_int_equal(get_be32(data + XMIT_DATA), 0);
	assert_int_equal(get_be32(data + RCV_PACKETS), 20);
}

TEST(another_host_cannot_reset)
{
	start();
	compose(MAD_SET, NARROW, 0xffff);
	assert_int_equal(answer_status(false), MAD_BAD_METHOD);
	ask(MAD_GET, NARROW, 0);
	assert_int_equal(get_be32(data + XMIT_PACKETS), 10);
}

TEST(each_wrong_field_has_its_status)
{
	static const struct {
		uint8_t offset, value;
		uint16_t status;
	} rows[] = { { 0, 2, MAD_BAD_VERSION },
		     { 2, 2, MAD_BAD_VERSION },
		     { 3, MAD_SEND, MAD_BAD_METHOD },
		     { 17, 0x7f, MAD_BAD_ATTRIBUTE },
		     { 17, CLASS_PORT_INFO, MAD_BAD_ATTRIBUTE },
		     { 65, 2, MAD_BAD_VALUE },
		     { 65, 0xff, MAD_BAD_VALUE } };

	start();
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		compose(MAD_SET, NARROW, 0xffff);
		mad[rows[i].offset] = rows[i].value;
		assert_int_equal(answer_status(true), rows[i].status);
		assert_int_equal(baseline.totals[PORT_XMIT_PACKETS], 0);
	}
}

TEST(responses_and_other_classes_get_no_answer)
{
	compose(MAD_GET_RESPONSE, NARROW, 0);
	assert_false(pma_answer(mad, &counters, &baseline, true));
	compose(MAD_GET, NARROW, 0);
	mad[1] = MAD_CLASS_CM;
	assert_false(pma_answer(mad, &counters, &baseline, true));
}

RUN_TESTS(CASE(class_port_info_offers_wide_counters),
	  CASE(data_counts_in_words_and_a_get_resets_nothing),
	  CASE(narrow_counters_saturate_and_spare_their_neighbours),
	  CASE(a_reset_clears_what_it_selects_and_ends_saturation), CASE(another_host_cannot_reset),
	  CASE(each_wrong_field_has_its_status), CASE(responses_and_other_classes_get_no_answer))
