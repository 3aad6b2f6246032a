#include "base/text.h"
#include "support/unit.h"

TEST(folding_and_trimming_say_when_they_cut)
{
	char text[5];

	assert_true(text_fold(text, sizeof(text), " A b\tCD \n"));
	assert_string_equal(text, "abcd");
	assert_false(text_fold(text, sizeof(text), "abcde"));
	assert_string_equal(text, "abcd");
	assert_true(text_trim(text, sizeof(text), "  A bc ,rest", 7));
	assert_string_equal(text, "A bc");
	assert_false(text_trim(text, sizeof(text), "abcde", 5));
	assert_true(text_trim(text, sizeof(text), "   ", 3));
	assert_string_equal(text, "");
}

TEST(only_printable_utf8_is_shown)
{
	static const char *const rows[][2] = {
		{ "5µs €𝄞", "5µs €𝄞" },		{ "\033[2J\n\177", "?[2J??" },
		{ "\xc2\x9b", "??" },		{ "\xc0\xaf", "??" },
		{ "\xed\xa0\x80", "???" },	{ "a\xe2\x82", "a??" },
		{ "\xf4\x90\x80\x80", "????" },
	};
	char text[32];

	for_each_row(row, rows)
	{
		copy_string(text, sizeof(text), (*row)[0]);
		text_make_printable(text);
		assert_string_equal(text, (*row)[1]);
	}
}

TEST(integers_are_decimal_or_hexadecimal_and_nothing_else)
{
	static const char *const bad[] = { "", "-1", "+1", "1.0", "1e3", "0x", "12k", "x" };
	uint64_t value;

	assert_int_equal(text_to_integer("010", 10, &value), 0);
	assert_int_equal(value, 10);
	assert_int_equal(text_to_integer("0xff", 255, &value), 0);
	assert_int_equal(value, 255);
	assert_int_equal(text_to_integer("256", 255, &value), -ERANGE);
	assert_int_equal(text_to_integer("18446744073709551616", UINT64_MAX, &value), -ERANGE);
	for_each_row(text, bad)
		assert_int_equal(text_to_integer(*text, UINT64_MAX, &value), -EINVAL);
}

TEST(quantities_take_their_units)
{
	static const struct {
		const char *text;
		const struct unit *units;
		int error;
		double value;
	} rows[] = {
		{ "1.5k", byte_units, 0, 1536 },	 { "64mib", byte_units, 0, 64 * MIB },
		{ ".5ms", time_units, 0, 500000 },	 { "2µs", time_units, 0, 2000 },
		{ "10gbit/s", bit_rate_units, 0, 1e10 }, { "50%", probability_units, 0, 0.5 },
		{ "5", time_units, -EINVAL, 0 },	 { ".", byte_units, -EINVAL, 0 },
		{ "nan", byte_units, -EINVAL, 0 },	 { "-1", byte_units, -EINVAL, 0 },
		{ "1e999", byte_units, -ERANGE, 0 },
	};

	for_each_row(row, rows)
	{
		double value = 0;

		assert_int_equal(text_to_quantity(row->text, row->units, &value), row->error);
		assert_true(value == row->value);
	}
}

TEST(lists_and_sizes_read_well)
{
	static const char *const names[] = { NULL, "tx", "rx", "both" };
	char text[32];

	assert_string_equal(text_choices(text, sizeof(text), names, 4), "tx, rx or both");
	assert_string_equal(text_choices(text, 6, names, 4), "tx, r");
	assert_int_equal(text_find("rx", names, 4), 2);
	assert_int_equal(text_find("", names, 4), -ENOENT);
	assert_string_equal(text_bytes(text, sizeof(text), 1023), "1023 B");
	assert_string_equal(text_bytes(text, sizeof(text), 1.5 * MIB), "1.5 MiB");
	assert_string_equal(text_bytes(text, sizeof(text), 0x1p64), "16 EiB");
}

RUN_TESTS(CASE(folding_and_trimming_say_when_they_cut), CASE(only_printable_utf8_is_shown),
	  CASE(integers_are_decimal_or_hexadecimal_and_nothing_else),
	  CASE(quantities_take_their_units), CASE(lists_and_sizes_read_well))
