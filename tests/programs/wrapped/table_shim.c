/*
 * Preloaded in front of uroce, this stands for an rdma-core whose provider hands over its private
 * table in a way that uroce does not know. With SHIM=bypass the call goes straight to libibverbs,
 * as if it had another name. With SHIM=copy it goes on, but the table lies in no provider.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* More than any release has. What follows the table in its library is never read as its part. */
#define SLOTS 112

typedef void set_ops_function(void *context, const void *table);

static set_ops_function *find_next(void)
{
	const char *mode = getenv("SHIM");
	void *next = mode && !strcmp(mode, "copy") ? dlsym(RTLD_NEXT, "verbs_set_ops") : NULL;

	return next ? next : dlsym(dlopen("libibverbs.so.1", RTLD_NOW), "verbs_set_ops");
}

void verbs_set_ops(void *context, const void *table)
{
	static void *copy[SLOTS];
	Dl_info place;

	if (dladdr(table, &place) && strstr(place.dli_fname, "librxe")) {
		table = memcpy(copy, table, sizeof(copy));
		fputs("shim: passed on the provider's table\n", stderr);
	}
	find_next()(context, table);
}
