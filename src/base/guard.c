#include "base/guard.h"

#include <pthread.h>
#include <setjmp.h>
#include <unistd.h>

#include "base/races.h"

static THREAD_LOCAL sigjmp_buf *recovery;
static THREAD_LOCAL bool unblocked;
static sigaction_fn *set_action;
static struct sigaction program_actions[2];
static pid_t owner; /* a child of vfork() shares that table, but has handlers of its own */

#if defined(__x86_64__)
/*
 * sigsetjmp() costs several times what a short copy does. So each short copy notes its instructions
 * in a table, as the kernel's accesses to user memory do, and the handler makes it end with an
 * error.
 */
#define SHORT_COPY 64

struct copy_site {
	int32_t begin, end; /* from the entry's own address */
};

extern const struct copy_site __start_uroce_copies[] __attribute__((visibility("hidden")));
extern const struct copy_site __stop_uroce_copies[] __attribute__((visibility("hidden")));

/* In rising order and the widest pieces, so that a program that watches a field sees it whole. */
static int short_copy(void *to, const void *from, size_t length)
{
	uint64_t offset, scratch;
	int error;

	__asm__ volatile(
		"	xor %k[offset], %k[offset]\n"
		"	xor %[error], %[error]\n"
		"	test %[words], %[words]\n"
		"	jz 2f\n"
		"1:	mov (%[from],%[offset]), %[scratch]\n"
		"	mov %[scratch], (%[to],%[offset])\n"
		"	add $8, %[offset]\n"
		"	cmp %[words], %[offset]\n"
		"	jb 1b\n"
		"2:	test $7, %b[length]\n"
		"	jz 5f\n"
		"	test $4, %b[length]\n"
		"	jz 3f\n"
		"	mov (%[from],%[offset]), %k[scratch]\n"
		"	mov %k[scratch], (%[to],%[offset])\n"
		"	add $4, %[offset]\n"
		"3:	test $2, %b[length]\n"
		"	jz 4f\n"
		"	mov (%[from],%[offset]), %w[scratch]\n"
		"	mov %w[scratch], (%[to],%[offset])\n"
		"	add $2, %[offset]\n"
		"4:	test $1, %b[length]\n"
		"	jz 5f\n"
		"	mov (%[from],%[offset]), %b[scratch]\n"
		"	mov %b[scratch], (%[to],%[offset])\n"
		"5:	.pushsection uroce_copies, \"a\"\n"
		"	.balign 4\n"
		"6:	.long 1b - 6b, 5b - 6b\n"
		"	.popsection"
		: [error] "=&a"(error), [offset] "=&r"(offset), [scratch] "=&r"(scratch)
		: [to] "r"(to), [from] "r"(from), [length] "r"(length), [words] "r"(length & -8)
		: "memory", "cc");
	return error;
}

static bool abandon_short_copy(ucontext_t *context)
{
	greg_t *registers = context->uc_mcontext.gregs;

	for (const struct copy_site *site = __start_uroce_copies; site < __stop_uroce_copies;
	     site++) {
		greg_t offset = registers[REG_RIP] - (greg_t)site;

		if (offset >= site->begin && offset < site->end) {
			registers[REG_RIP] = (greg_t)site + site->end;
			registers[REG_RAX] = -EFAULT;
			return true;
		}
	}
	return false;
}
#else
static bool abandon_short_copy(ucontext_t *context)
{
	return false;
}
#endif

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

	if (!was_sent && abandon_short_copy(context))
		return;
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

NOINLINE int guard_call(void (*function)(void *), void *argument)
{
	sigjmp_buf here, *outer = recovery;

	if (unlikely(!unblocked))
		unblock_faults();
	races_ignore();
	if (sigsetjmp(here, 0)) {
		recovery = outer;
		races_heed();
		return -EFAULT;
	}
	recovery = &here;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	function(argument);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	recovery = outer;
	races_heed();
	return 0;
}

struct copy {
	char *to;
	const char *from;
	size_t length;
};

static void run_copy(void *argument)
{
	const struct copy *copy = argument;
	size_t tail = copy->length >= 8 ? 8 : copy->length & -copy->length;
	size_t body = copy->length - tail;

	memcpy(copy->to, copy->from, body);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	if (tail == 8)
		memcpy(copy->to + body, copy->from + body, 8);
	else
		memcpy(copy->to + body, copy->from + body, tail);
}

static NOINLINE int copy_any_length(void *to, const void *from, size_t length)
{
	if (!length)
		return 0;
	return to && from ? guard_call(run_copy, &(struct copy){ to, from, length }) : -EFAULT;
}

int guard_copy(void *to, const void *from, size_t length)
{
#ifdef SHORT_COPY
	if (likely(length - 1 < SHORT_COPY && unblocked))
		return short_copy(to, from, length);
#endif
	return copy_any_length(to, from, length);
}
