#include "base/memory.h"
#include "device/state.h"
#include "support/unit.h"

static void add(struct state *state, uint64_t site, uint64_t job, bool whole)
{
	uint64_t number = ++state->findings_made;

	*finding_slot(state, number) =
		(struct finding){ .number = whole ? number : 0, .site = site, .job = job };
}

TEST(unfinished_and_doubled_findings_are_left_out)
{
	struct state *state = memory_reserve(sizeof(*state));
	struct finding finding;
	uint64_t number = 0;

	add(state, 10, 1, true);
	add(state, 11, 1, false);
	add(state, 10, 1, true);
	add(state, 12, 2, true);
	assert_true(findings_next(state, &number, &finding));
	assert_int_equal(finding.site, 10);
	assert_true(findings_next(state, &number, &finding));
	assert_int_equal(finding.site, 12);
	assert_false(findings_next(state, &number, &finding));
	assert_int_equal(findings_count(state, 0), 2);
	assert_int_equal(findings_count(state, 2), 1);
	memory_unmap(state, sizeof(*state));
}

TEST(the_newest_are_kept)
{
	struct state *state = memory_reserve(sizeof(*state));

	for (uint64_t site = 1; site <= MAX_FINDINGS + 5; site++)
		add(state, site, 1, true);
	assert_int_equal(findings_count(state, 0), MAX_FINDINGS);
	assert_int_equal(findings_find_site(state, 5), 0);
	assert_int_equal(findings_find_site(state, 6), 6);
	assert_int_equal(findings_find_site(state, MAX_FINDINGS + 5), MAX_FINDINGS + 5);
	memory_unmap(state, sizeof(*state));
}

static uint32_t parsed(const char *list)
{
	struct reason reason;
	uint32_t checks = 0;

	return checks_parse(list, &checks, &reason) ? 0 : checks;
}

TEST(lists_of_checks)
{
	uint32_t all = CHECK_BIT(CHECKS) - 1, leaks = CHECK_BIT(CHECK_LEAKS);
	uint32_t usual = all & ~leaks & ~CHECK_BIT(CHECK_PORTABILITY);
	uint32_t fence = CHECK_BIT(CHECK_MISSING_FENCE);

	assert_int_equal(parsed(NULL), usual);
	assert_int_equal(parsed(""), usual);
	assert_int_equal(parsed("ALL"), all);
	assert_int_equal(parsed("leaks"), usual | leaks);
	assert_int_equal(parsed("leaks,-default"), leaks);
	assert_int_equal(parsed(" Missing_Fence, leaks\r\n"), fence | leaks);
	assert_int_equal(parsed("-missing-fence"), usual & ~fence);
	assert_int_equal(parsed("-leaks all"), all & ~leaks);
	assert_int_equal(parsed("-all"), 0);
	assert_int_equal(parsed("-"), 0);
	assert_int_equal(parsed("fence"), 0);
}

RUN_TESTS(CASE(unfinished_and_doubled_findings_are_left_out), CASE(the_newest_are_kept),
	  CASE(lists_of_checks))
