#include "stopping.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define BOUND_SECONDS 10

static const char *bounded;

static char process_state(pid_t pid)
{
	char path[32], line[256];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	file = NOT_NULL(fopen(path, "r"));
	NOT_NULL(fgets(line, sizeof(line), file));
	fclose(file);
	return strrchr(line, ')')[2];
}

void process_stop(pid_t pid)
{
	CHECK_OK(kill(pid, SIGSTOP));
	WAIT_UNTIL(process_state(pid) == 'T');
}

void process_continue(pid_t pid)
{
	CHECK_OK(kill(pid, SIGCONT));
}

static int await_status(pid_t pid)
{
	int status;

	CHECK_EQ(waitpid(pid, &status, __WALL), pid);
	return status;
}

void trace_begin(pid_t pid)
{
	CHECK_OK(ptrace(PTRACE_SEIZE, pid, NULL, (long)PTRACE_O_TRACESYSGOOD));
	CHECK_OK(ptrace(PTRACE_INTERRUPT, pid, NULL, NULL));
	CHECK(WIFSTOPPED(await_status(pid)));
}

static struct __ptrace_syscall_info run_until(pid_t pid, int edge)
{
	struct __ptrace_syscall_info info;

	do {
		int status;

		CHECK_OK(ptrace(PTRACE_SYSCALL, pid, NULL, NULL));
		status = await_status(pid);
		CHECK(WIFSTOPPED(status));
		CHECK(ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(info), &info) > 0);
	} while (info.op != edge);
	return info;
}

long trace_next_call(pid_t pid)
{
	return run_until(pid, PTRACE_SYSCALL_INFO_ENTRY).entry.nr;
}

void trace_finish_call(pid_t pid)
{
	run_until(pid, PTRACE_SYSCALL_INFO_EXIT);
}

void trace_end(pid_t pid)
{
	CHECK_OK(ptrace(PTRACE_DETACH, pid, NULL, NULL));
}

void trace_kill(pid_t pid)
{
	CHECK_OK(kill(pid, SIGKILL));
	CHECK(WIFSIGNALED(await_status(pid)));
}

static void report_hang(int number)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler): the program has hung, and ends here */
	FAIL("%s has hung for %d s", bounded, BOUND_SECONDS);
}

void bound_begin(const char *what)
{
	bounded = what;
	signal(SIGALRM, report_hang);
	alarm(BOUND_SECONDS);
}

void bound_end(void)
{
	alarm(0);
}
