/* cmocka, with the headers that it needs and a shorter way to list tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/util.h"

#define TEST(name) static void name(void **fixture)
#define CASE(name) cmocka_unit_test(name)

#define RUN_TESTS(...)                                             \
	int main(void)                                             \
	{                                                          \
		const struct CMUnitTest tests[] = { __VA_ARGS__ }; \
		return cmocka_run_group_tests(tests, NULL, NULL);  \
	}

#define for_each_row(row, table) \
	for (__typeof__(&(table)[0]) row = (table); row < (table) + ARRAY_SIZE(table); row++)

#define assert_contains(text, part)                                  \
	do {                                                         \
		if (!strstr(text, part))                             \
			fail_msg("\"%s\" lacks \"%s\"", text, part); \
	} while (0)
