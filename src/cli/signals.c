#include "cli/signals.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

sigset_t signal_set_of(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	return set;
}

bool signal_take_pending(int number, siginfo_t *info)
{
	sigset_t set = signal_set_of(number);

	return sigtimedwait(&set, info, &(struct timespec){ 0 }) > 0;
}

void signal_deliver(int number)
{
	sigset_t set = signal_set_of(number);

	signal(number, SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

void exit_like(int status)
{
	if (WIFEXITED(status))
		_exit(WEXITSTATUS(status));
	prctl(PR_SET_DUMPABLE, 0);
	raise(WTERMSIG(status));
	signal_deliver(WTERMSIG(status));
	_exit(128 + WTERMSIG(status)); /* a namespace's init ignores its own signals */
}
