#include "preload/wrap.h"

#include <dlfcn.h>

static bool all_sought;

/* Which version dlsym() returns depends on libc's age, but only it sees other preloads. */
void *wrapped_look_up(const struct wrapped *wrapped)
{
	void *any = dlsym(RTLD_NEXT, wrapped->name);

	if (any && wrapped->version &&
	    any == dlvsym(RTLD_NEXT, wrapped->name, wrapped->other_version))
		return dlvsym(RTLD_NEXT, wrapped->name, wrapped->version);
	return any;
}

void *wrapped_find(struct wrapped *wrapped)
{
	if (!load_acquire(&all_sought))
		store_relaxed(&wrapped->function, wrapped_look_up(wrapped));
	return load_relaxed(&wrapped->function);
}

/* Left to a first call, dlsym() would wipe a pending dlerror(), or run in a signal handler. */
__attribute__((constructor)) static void find_all(void)
{
	for (struct wrapped *each = __start_uroce_wrapped; each < __stop_uroce_wrapped; each++)
		wrapped_find(each);
	dlerror(); /* this libc need not have them all */
	store_release(&all_sought, true);
}
