#include "preload/rdma_core.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "preload/library.h"

/* The linker gathers every wrapper's entry between these. */
extern struct rdma_function __start_uroce_rdma_core[] __attribute__((visibility("hidden")));
extern struct rdma_function __stop_uroce_rdma_core[] __attribute__((visibility("hidden")));

#define for_each_function(each)                                                                   \
	for (struct rdma_function *each = __start_uroce_rdma_core; each < __stop_uroce_rdma_core; \
	     each++)

static const char *library_of(const struct rdma_function *function)
{
	return function->wrapped.version[0] == 'R' ? "librdmacm.so.1" : "libibverbs.so.1";
}

static void *find_through(const char *library, const struct rdma_function *function)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
	void *found = handle ? dlsym(handle, function->wrapped.name) : NULL;

	if (handle)
		dlclose(handle);
	return found;
}

/* RTLD_NEXT misses a library that came by dlopen(), but whoever calls it depends on it. */
static void *look_up(const struct rdma_function *function, const void *caller)
{
	void *found = dlsym(RTLD_NEXT, function->wrapped.name);
	Dl_info owner;

	if (!found && caller && dladdr(caller, &owner))
		found = find_through(owner.dli_fname, function);
	return found ? found : find_through(library_of(function), function);
}

/* The address is kept, so its library must stay too. */
static void *remember(struct rdma_function *function, void *found)
{
	Dl_info owner;

	if (found && found != function->wrapper) {
		if (dladdr(found, &owner))
			dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
		store_relaxed(&function->wrapped.function, found);
	}
	return load_relaxed(&function->wrapped.function);
}

void *rdma_function_find(struct rdma_function *function, const void *caller)
{
	int kept = errno;
	void *found = remember(function, look_up(function, caller));

	if (!found) {
		log_error("cannot find %s; load %s by that name", function->wrapped.name,
			  library_of(function));
		abort();
	}
	errno = kept;
	return found;
}

static bool is_rdma_core(const char *path)
{
	return !strncmp(basename(path), "libibverbs.", 11) ||
	       !strncmp(basename(path), "librdmacm.", 10);
}

/* A symbol whose function is not the one that we call stays: another preload is in between. */
static int divert_if_rdma_core(struct dl_phdr_info *info, size_t size, void *error)
{
	struct library library;

	if (!is_rdma_core(info->dlpi_name) || !library_read(&library, info))
		return 0;
	for_each_function(each)
		if (each->wrapped.function && !*(int *)error)
			*(int *)error = library_divert(&library, &each->wrapped, each->wrapper);
	return 0;
}

void rdma_core_prepare_for_dlsym(const char *file, int flags, void *(*load)(const char *, int))
{
	int error = 0;

	if (!is_rdma_core(file) || !calls_are_watched() || !load(file, flags))
		return;
	for_each_function(each)
		if (!each->wrapped.function)
			remember(each, look_up(each, NULL));
	dlerror(); /* this rdma-core need not have them all */
	dl_iterate_phdr(divert_if_rdma_core, &error);
	if (error)
		log_warn(
			"calls through dlsym() are neither traced nor failed, as the symbols of %s cannot be changed (%s); link to it",
			file, strerror(-error));
}
