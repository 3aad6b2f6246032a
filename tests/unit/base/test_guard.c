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

RUN_TESTS(CASE(our_faults_become_errors), CASE(the_programs_faults_still_kill_it),
	  CASE(the_programs_handler_gets_only_its_own_faults))
