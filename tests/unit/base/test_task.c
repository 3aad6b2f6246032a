#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/task.h"
#include "support/unit.h"

static pid_t start_sleeper(const char *name)
{
	pid_t child = fork();

	assert_true(child >= 0);
	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, name);
	for (;;)
		pause();
}

static void await_state(pid_t child, enum task_state state)
{
	for (int tries = 0; tries < 30000 && task_state(child, child) != state; tries++)
		usleep(1000);
	assert_int_equal(task_state(child, child), state);
}

TEST(a_process_is_followed_from_sleep_to_its_end_whatever_its_name)
{
	static const char *const names[] = { "sleeper", "a) T (b", ") R )\n" };

	for_each_row(name, names)
	{
		pid_t child = start_sleeper(*name);
		siginfo_t info;

		await_state(child, TASK_SLEEPING);
		kill(child, SIGSTOP);
		await_state(child, TASK_STOPPED);
		kill(child, SIGKILL);
		assert_int_equal(waitid(P_PID, child, &info, WEXITED | WNOWAIT), 0);
		assert_int_equal(task_state(child, child), TASK_GONE); /* a zombie */
		assert_int_equal(waitpid(child, NULL, 0), child);
		assert_int_equal(task_state(child, child), TASK_GONE);
	}
}

TEST(a_thread_is_found_only_in_its_own_process)
{
	assert_int_equal(task_state(getpid(), getpid()), TASK_RUNNABLE);
	assert_int_equal(task_state(getpid(), getppid()), TASK_GONE);
}

TEST(the_namespace_is_the_one_that_proc_shows)
{
	struct stat namespace;

	assert_int_equal(stat("/proc/self/ns/pid", &namespace), 0);
	assert_int_equal(task_namespace(), namespace.st_ino);
}

RUN_TESTS(CASE(a_process_is_followed_from_sleep_to_its_end_whatever_its_name),
	  CASE(a_thread_is_found_only_in_its_own_process),
	  CASE(the_namespace_is_the_one_that_proc_shows))
