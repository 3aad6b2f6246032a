#include "preload/wrap.h"

#include <dlfcn.h>

/* The linker gathers every WRAP() here. */
extern struct wrapped __start_uroce_wrapped[] __attribute__((visibility("hidden")));
extern struct wrapped __stop_uroce_wrapped[] __attribute__((visibility("hidden")));

static bool all_sought;

void *wrapped_find(struct wrapped *wrapped)
{
	if (!load_acquire(&all_sought))
		store_relaxed(&wrapped->function, dlsym(RTLD_NEXT, wrapped->name));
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
