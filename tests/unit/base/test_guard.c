/* Each case runs in a child, since the guard installs itself once and some cases die. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/gather.h"
#include "base/guard.h"
#include "support/unit.h"

#define HANDLED 42

static char *forbidden;

/* Returns the exit status, or the negated signal. */
static int outcome_of(bool (*scenario)(void))
{
	pid_t child = fork();
	int status;

	if (!child) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
		signal(SIGSEGV, SIG_DFL);
		guard_install(sigaction);
		forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		_exit(!scenario());
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static bool copy_badly(void)
{
	char *truncated = mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
	struct iovec pieces[] = { { "ab", 2 }, { "", 0 }, { "cd", 2 }, { forbidden, 1 } };
	struct gather gather = { pieces };
	char bytes[4];

	return guard_copy(forbidden, "x", 1) == -EFAULT &&
	       guard_copy(bytes, forbidden, 1) == -EFAULT &&
	       guard_copy(bytes, truncated, 1) == -EFAULT && !gather_read(&gather, bytes, 1) &&
	       !gather_read(&gather, bytes + 1, 3) && !memcmp(bytes, "abcd", 4) &&
	       gather_read(&gather, bytes, 1) == -EFAULT;
}

TEST(our_faults_become_errors)
{
	assert_int_equal(outcome_of(copy_badly), 0);
}

static bool crash(void)
{
	return guard_copy(forbidden, "x", 1) && *(volatile char *)forbidden;
}

static bool send_signal(void)
{
	return raise(SIGSEGV) == 0;
}

TEST(the_programs_faults_still_kill_it)
{
	assert_int_equal(outcome_of(crash), -SIGSEGV);
	assert_int_equal(outcome_of(send_signal), -SIGSEGV);
}

static void leave(int number, siginfo_t *info, void *context)
{
	_exit(info->si_addr == forbidden + 1 ? HANDLED : 1);
}

static bool crash_into_handler(void)
{
	guard_sigaction(SIGSEGV,
			&(struct sigaction){ .sa_sigaction = leave, .sa_flags = SA_SIGINFO }, NULL);
	guard_copy(forbidden, "x", 1);
	return *(volatile char *)(forbidden + 1);
}

static void do_nothing(int number)
{
}

static bool crash_into_one_shot_handler(void)
{
	guard_sigaction(SIGSEGV,
			&(struct sigaction){ .sa_handler = do_nothing, .sa_flags = SA_RESETHAND },
			NULL);
	return crash();
}

TEST(the_programs_handler_gets_only_its_own_faults)
{
	assert_int_equal(outcome_of(crash_into_handler), HANDLED);
	assert_int_equal(outcome_of(crash_into_one_shot_handler), -SIGSEGV);
}

static void touch_forbidden(void *unused)
{
	*(volatile char *)forbidden = 1;
}

static void touch_nothing(void *unused)
{
}

static void nest_then_fault(void *inner_calls_held)
{
	char bytes[100];

	*(volatile bool *)inner_calls_held = guard_call(touch_forbidden, NULL) == -EFAULT &&
					     !guard_call(touch_nothing, NULL) &&
					     guard_copy(bytes, forbidden, 8) == -EFAULT &&
					     guard_copy(bytes, forbidden, 100) == -EFAULT;
	touch_forbidden(NULL);
}

static bool nest(void)
{
	bool inner_calls_held = false;

	return guard_call(nest_then_fault, &inner_calls_held) == -EFAULT && inner_calls_held;
}

static bool nest_then_crash(void)
{
	return nest() && *(volatile char *)forbidden;
}

TEST(a_fault_ends_only_the_innermost_call)
{
	assert_int_equal(outcome_of(nest), 0);
	assert_int_equal(outcome_of(nest_then_crash), -SIGSEGV);
}

#define LONGEST_COPY 130

/* One page with a forbidden one on each side. */
static char *fenced_page(void)
{
	size_t page = getpagesize();
	char *pages = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(pages + page, page, PROT_READ | PROT_WRITE);
	return pages + page;
}

static bool copies_exactly(const char *from, size_t length, size_t offset)
{
	char copy[LONGEST_COPY + 16] = "", expected[sizeof(copy)] = "";

	memcpy(expected + offset, from, length);
	return !guard_copy(copy + offset, from, length) && !memcmp(copy, expected, sizeof(copy));
}

static bool copy_every_length(void)
{
	char *start = fenced_page(), *end = start + getpagesize();

	for (char *byte = start; byte < end; byte++)
		*byte = (char)(1 + (byte - start) % 127);
	for (size_t length = 0; length <= LONGEST_COPY; length++)
		for (size_t offset = 0; offset <= 8; offset++)
			if (!copies_exactly(start, length, offset) ||
			    !copies_exactly(end - length, length, offset))
				return false;
	return true;
}

static bool faults_both_ways(char *bad, size_t length)
{
	static char good[LONGEST_COPY];

	return guard_copy(good, bad, length) == -EFAULT && guard_copy(bad, good, length) == -EFAULT;
}

static bool fault_at_every_byte(void)
{
	char *start = fenced_page(), *end = start + getpagesize();

	for (size_t length = 1; length <= LONGEST_COPY; length++)
		for (size_t outside = 1; outside <= length; outside++)
			if (!faults_both_ways(start - outside, length) ||
			    !faults_both_ways(end - length + outside, length) ||
			    !faults_both_ways(NULL, length))
				return false;
	return !guard_copy(NULL, NULL, 0) && !guard_copy(forbidden, forbidden, 0);
}

TEST(copies_of_every_length_are_exact_or_fail)
{
	assert_int_equal(outcome_of(copy_every_length), 0);
	assert_int_equal(outcome_of(fault_at_every_byte), 0);
}

static bool copy_with_signals_blocked(void)
{
	sigset_t all;

	sigfillset(&all);
	for (int i = 0; i < 2; i++) {
		sigprocmask(SIG_BLOCK, &all, NULL);
		guard_mask_changed();
		if (!faults_both_ways(forbidden, 8))
			return false;
	}
	return true;
}

TEST(a_thread_that_blocks_signals_is_guarded_too)
{
	assert_int_equal(outcome_of(copy_with_signals_blocked), 0);
}

RUN_TESTS(CASE(our_faults_become_errors), CASE(the_programs_faults_still_kill_it),
	  CASE(the_programs_handler_gets_only_its_own_faults),
	  CASE(a_fault_ends_only_the_innermost_call),
	  CASE(copies_of_every_length_are_exact_or_fail),
	  CASE(a_thread_that_blocks_signals_is_guarded_too))
