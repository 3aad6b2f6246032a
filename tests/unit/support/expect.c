#include "support/expect.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/guard.h"

static uint32_t frame_packets;

void start_over(void)
{
	pair_reset();
	setup.frame_packets = frame_packets;
}

static int prepare(void **fixture)
{
	start_over();
	return 0;
}

int run_pair_tests(struct CMUnitTest *tests, size_t count)
{
	int failures;

	setenv("UROCE_LOG", "off", 0);
	for (size_t i = 0; i < count; i++)
		tests[i].setup_func = prepare;
	frame_packets = 1;
	failures = _cmocka_run_group_tests("packets", tests, count, NULL, NULL);
	frame_packets = 8;
	return failures + _cmocka_run_group_tests("frames", tests, count, NULL, NULL);
}

void revoke_page(struct end *end, uint32_t offset)
{
	static struct sigaction guard;

	/* cmocka sets its own handler for each test, and the guard installs itself only once. */
	guard_install(sigaction);
	sigaction(SIGSEGV, guard.sa_sigaction ? &guard : NULL, guard.sa_sigaction ? NULL : &guard);
	assert_int_equal(mprotect(end->memory + offset, getpagesize(), PROT_NONE), 0);
}

bool counters_are(const struct end *end, const uint64_t *expected)
{
	bool same = true;

	for (unsigned int i = 0; i < NAMED_COUNTERS; i++) {
		bool open = !expected[i] &&
			    (i == COUNTER_RX_ROCE_GOOD_PKTS || i == COUNTER_RX_ROCE_GOOD_BYTES);

		if (end->port.cells[i] == end->counters[i] &&
		    (open || end->counters[i] == expected[i]))
			continue;
		print_error("%s is %lu for the QP and %lu for the port, not %lu\n",
			    counter_info(i)->name, end->counters[i], end->port.cells[i],
			    expected[i]);
		same = false;
	}
	return same;
}
