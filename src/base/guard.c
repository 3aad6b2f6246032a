#include "base/guard.h"

#include <pthread.h>
#include <setjmp.h>
#include <unistd.h>

#include "base/races.h"

static __thread sigjmp_buf *recovery __attribute__((tls_model("initial-exec")));
static __thread bool unblocked __attribute__((tls_model("initial-exec")));
static sigaction_fn *set_action;
static struct sigaction program_actions[2];
static pid_t owner; /* a child of vfork() shares that table, but has handlers of its own */

static void adopt_actions(void)
{
	owner = getpid();
}

static struct sigaction *program_action(int number)
{
	return &program_actions[number == SIGBUS];
}

static void call_program_handler(int number, siginfo_t *info, void *context)
{
	struct sigaction action = *program_action(number);

	if (action.sa_flags & SA_RESETHAND)
		*program_action(number) = (struct sigaction){ .sa_handler = SIG_DFL };
	if (!(action.sa_flags & SA_NODEFER))
		sigaddset(&action.sa_mask, number);
	pthread_sigmask(SIG_BLOCK, &action.sa_mask, NULL);
	if (action.sa_flags & SA_SIGINFO)
		action.sa_sigaction(number, info, context);
	else
		action.sa_handler(number);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
	void (*handler)(int) = program_action(number)->sa_handler;
	bool was_sent = info->si_code <= 0;

	if (recovery && !was_sent)
		siglongjmp(*recovery, 1);
	if (handler != SIG_DFL && handler != SIG_IGN) {
		call_program_handler(number, info, context);
		return;
	}
	if (was_sent && handler == SIG_IGN)
		return;
	/* The instruction faults again on return, so the core dump shows the true place. */
	set_action(number, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	if (was_sent)
		raise(number);
}

void guard_install(sigaction_fn *kernel_sigaction)
{
	/* SA_NODEFER: a jump out of the handler then has no signal mask to restore. */
	struct sigaction action = { .sa_sigaction = on_fault,
				    .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK | SA_RESTART };

	if (load_acquire(&set_action))
		return;
	adopt_actions();
	pthread_atfork(NULL, NULL, adopt_actions);
	kernel_sigaction(SIGSEGV, &action, program_action(SIGSEGV));
	kernel_sigaction(SIGBUS, &action, program_action(SIGBUS));
	store_release(&set_action, kernel_sigaction);
}

bool guard_owns_signal(int number)
{
	return (number == SIGSEGV || number == SIGBUS) && load_acquire(&set_action) &&
	       getpid() == owner;
}

void guard_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	struct sigaction previous = *program_action(number);

	if (action)
		*program_action(number) = *action;
	if (old)
		*old = previous;
}

void guard_mask_changed(void)
{
	unblocked = false;
}

/* A fault while its signal is blocked kills the process, whatever the handler. */
static COLD void unblock_faults(void)
{
	sigset_t faults;

	sigemptyset(&faults);
	sigaddset(&faults, SIGSEGV);
	sigaddset(&faults, SIGBUS);
	pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
	unblocked = true;
}

int guard_call(void (*function)(void *), void *argument)
{
	sigjmp_buf here;

	if (unlikely(!unblocked))
		unblock_faults();
	races_ignore();
	if (sigsetjmp(here, 0)) {
		recovery = NULL;
		races_heed();
		return -EFAULT;
	}
	recovery = &here;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	function(argument);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	recovery = NULL;
	races_heed();
	return 0;
}

struct copy {
	void *to;
	const void *from;
	size_t length;
};

static void run_copy(void *argument)
{
	struct copy *copy = argument;

	memcpy(copy->to, copy->from, copy->length);
}

int guard_copy(void *to, const void *from, size_t length)
{
	if (!length)
		return 0;
	return to && from ? guard_call(run_copy, &(struct copy){ to, from, length }) : -EFAULT;
}
