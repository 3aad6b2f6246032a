/* Keeps our fault handler in front of the program's. */
#include <pthread.h>

#include "base/guard.h"
#include "base/races.h"
#include "preload/wrap.h"

WRAP(int, sigaction, (int number, const struct sigaction *action, struct sigaction *old))
{
	if (likely(!guard_owns_signal(number)))
		return NEXT(sigaction)(number, action, old);
	guard_sigaction(number, action, old);
	return 0;
}

int __sigaction(int number, const struct sigaction *action, struct sigaction *old);

/* ThreadSanitizer would wrap our handler, and lose count of races_ignore() when that jumps out. */
static int sigaction_past_sanitizer(int number, const struct sigaction *action,
				    struct sigaction *old)
{
	NEXT(sigaction)(number, NULL, old);
	return __sigaction(number, action, NULL);
}

static void install_guard(void)
{
	guard_install(races_are_watched() ? sigaction_past_sanitizer : NEXT(sigaction));
}

void preload_install_guard(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, install_guard);
}

#define WRAP_SIGNAL(name, flags)                                                                   \
	WRAP(sighandler_t, name, (int number, sighandler_t handler))                               \
	{                                                                                          \
		struct sigaction old;                                                              \
		if (likely(!guard_owns_signal(number)))                                            \
			return NEXT(name)(number, handler);                                        \
		guard_sigaction(number,                                                            \
				&(struct sigaction){ .sa_handler = handler, .sa_flags = (flags) }, \
				&old);                                                             \
		return old.sa_handler;                                                             \
	}

WRAP_SIGNAL(signal, SA_RESTART)
WRAP_SIGNAL(__sysv_signal, SA_RESETHAND | SA_NODEFER)

#define WRAP_MASK(name)                                                \
	WRAP(int, name, (int how, const sigset_t *set, sigset_t *old)) \
	{                                                              \
		guard_mask_changed();                                  \
		return NEXT(name)(how, set, old);                      \
	}

WRAP_MASK(sigprocmask)
WRAP_MASK(pthread_sigmask)
