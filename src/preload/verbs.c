/* We stand in front of the function of libibverbs that a provider calls as a device opens. */
#include <dlfcn.h>

#include "base/log.h"
#include "uapi/uapi.h"

void wrap_verbs_set_ops(void *context, void *const table[]) __asm__("verbs_set_ops")
	__attribute__((visibility("default")));

static void *find_through(const char *library)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
	void *function = handle ? dlsym(handle, "verbs_set_ops") : NULL;

	if (handle)
		dlclose(handle);
	return function == wrap_verbs_set_ops ? NULL : function;
}

/* RTLD_NEXT misses a libibverbs that came by dlopen(), but the table's own library leads to it. */
static set_ops_fn *find_real(const void *table)
{
	void *function = dlsym(RTLD_NEXT, "verbs_set_ops");
	Dl_info owner;

	if (!function && dladdr(table, &owner))
		function = find_through(owner.dli_fname);
	return function ? function : find_through("libibverbs.so.1");
}

void wrap_verbs_set_ops(void *context, void *const table[])
{
	set_ops_fn *real = find_real(table);

	if (!real) {
		log_error(
			"cannot find libibverbs' verbs_set_ops; load libibverbs.so.1 by that name");
		return;
	}
	real(context, table);
	uverbs_provider_is_ready(context, real, table);
}
