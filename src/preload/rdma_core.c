#include "preload/rdma_core.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "preload/library.h"

/* The linker gathers every wrapper's entry between these. */
extern struct rdma_function __start_uroce_rdma_core[] __attribute__((visibility("hidden")));
extern struct rdma_function __stop_uroce_rdma_core[] __attribute__((visibility("hidden")));

#define for_each_function(each)                                                                   \
	for (struct rdma_function *each = __start_uroce_rdma_core; each < __stop_uroce_rdma_core; \
	     each++)

#define RECENT_CALLS 16

static bool globals_sought;

/*
 * What the program started with is never unloaded, and comes first for every caller. Later, dlsym()
 * could wait for ever: for a plugin's destructor, say, that joins the calling thread.
 */
__attribute__((constructor)) static void find_globals(void)
{
	if (load_acquire(&globals_sought))
		return;
	for_each_function(each)
		store_relaxed(&each->wrapped.function, wrapped_look_up(&each->wrapped));
	dlerror(); /* the program need not have them */
	store_release(&globals_sought, true);
}

struct search {
	const char *name;
	const void *caller;
	const char *needed; /* the library to look in; NULL for any copy of rdma-core */
	void *found;
};

/* Versions tell rdma-core, whatever its file is called, from a wrapper that may be calling us. */
static int search_library(struct dl_phdr_info *info, size_t size, void *context)
{
	struct search *search = context;
	struct library library;

	if (library_read(&library, info) &&
	    (!search->needed || !strcmp(library_name(&library), search->needed)))
		search->found = library_function(&library, search->name, !search->needed);
	return search->found != NULL;
}

static int search_if_caller(struct dl_phdr_info *info, size_t size, void *context)
{
	struct search *search = context;
	struct library library;

	if (!library_read(&library, info) || !library_segment_at(&library, search->caller))
		return 0;
	search->found = library_function(&library, search->name, true);
	for (unsigned int i = 0; !search->found && (search->needed = library_needed(&library, i));
	     i++)
		dl_iterate_phdr(search_library, search);
	return 1;
}

/* Each plugin may have its own copy. A tail call hides the caller, and gets the first copy. */
static void *look_up(const struct rdma_function *function, const void *caller)
{
	struct search search = { function->wrapped.name, caller, NULL, NULL };

	dl_iterate_phdr(search_if_caller, &search);
	if (!search.found)
		dl_iterate_phdr(search_library, &search);
	return search.found;
}

static int count_unloads(struct dl_phdr_info *info, size_t size, void *unloads)
{
	*(uint64_t *)unloads = info->dlpi_subs;
	return 1;
}

void *rdma_function_find(struct rdma_function *function, const void *caller)
{
	static __thread struct recent_call {
		const void *function, *caller;
		uint64_t unloads;
		void *found;
	} recent_calls[RECENT_CALLS];
	struct recent_call *recent =
		&recent_calls[(size_t)(function - __start_uroce_rdma_core) % RECENT_CALLS];
	uint64_t unloads = 0;

	find_globals();
	if (load_relaxed(&function->wrapped.function))
		return load_relaxed(&function->wrapped.function);
	dl_iterate_phdr(count_unloads, &unloads);
	if (!recent->found || recent->function != function || recent->caller != caller ||
	    recent->unloads != unloads)
		*recent = (struct recent_call){ function, caller, unloads,
						look_up(function, caller) };
	return recent->found;
}

static bool is_rdma_core(const char *path)
{
	const char *name = basename(path);

	return !strncmp(name, "libibverbs.", 11) || !strncmp(name, "libibverbs-", 11) ||
	       !strncmp(name, "librdmacm.", 10) || !strncmp(name, "librdmacm-", 10);
}

/* A symbol whose function is not the one that we call stays: another preload is in between. */
static int divert_if_rdma_core(struct dl_phdr_info *info, size_t size, void *error)
{
	struct library library;

	if (!is_rdma_core(info->dlpi_name) || !library_read(&library, info))
		return 0;
	for_each_function(each) {
		struct wrapped called = each->wrapped;

		called.function = called.function ?: look_up(each, NULL);
		if (called.function && !*(int *)error)
			*(int *)error = library_divert(&library, &called, each->wrapper);
	}
	return 0;
}

/* Where dlopen() searches for the code at that address. Free it. */
static Dl_serinfo *search_path_of(const void *address)
{
	Dl_serinfo size, *path;
	Dl_info owner;
	void *module;

	if (!dladdr1(address, &owner, &module, RTLD_DL_LINKMAP) ||
	    dlinfo(module, RTLD_DI_SERINFOSIZE, &size) || !(path = malloc(size.dls_size)))
		return NULL;
	*path = size;
	dlinfo(module, RTLD_DI_SERINFO, path);
	return path;
}

/* Tries the caller's run path first. The directories that end our path too are left to dlopen(). */
static bool load_for(const void *caller, const char *file, int flags, load_fn *load)
{
	Dl_serinfo *theirs = search_path_of(caller), *ours = search_path_of(load_for);
	unsigned int count = theirs && ours && !strchr(file, '/') ? theirs->dls_cnt : 0;
	void *handle = load(file, flags | RTLD_NOLOAD);
	const Dl_serpath *their_list = count ? theirs->dls_serpath : NULL;
	const Dl_serpath *our_list = count ? ours->dls_serpath : NULL;
	char path[PATH_MAX];

	for (unsigned int left = count ? ours->dls_cnt : 0; count && left; count--)
		if (strcmp(their_list[count - 1].dls_name, our_list[--left].dls_name) != 0)
			break;
	for (unsigned int i = 0; !handle && i < count; i++) {
		snprintf(path, sizeof(path), "%s/%s", their_list[i].dls_name, file);
		handle = load(path, flags);
	}
	free(theirs);
	free(ours);
	return handle || load(file, flags);
}

void rdma_core_prepare_for_dlsym(const char *file, int flags, const void *caller, load_fn *load)
{
	int error = 0;

	if (!is_rdma_core(file) || !calls_are_watched() || !load_for(caller, file, flags, load))
		return;
	find_globals();
	dl_iterate_phdr(divert_if_rdma_core, &error);
	if (error)
		log_warn(
			"calls through dlsym() are neither traced nor failed, as the symbols of %s cannot be changed (%s); link to it",
			file, strerror(-error));
}
