/* What the end of the program, or of its main thread, means for us. */
#include <link.h>
#include <stdlib.h>

#include "check/checker.h"
#include "objects/process.h"
#include "uapi/uapi.h"

static bool discovered, opened;

void uverbs_note_opening(void)
{
	store_relaxed(&opened, true);
}

void uverbs_note_discovery(void)
{
	store_relaxed(&discovered, true);
}

static int note_library(struct dl_phdr_info *library, size_t size, void *context)
{
	bool *loaded = context;

	loaded[0] |= strstr(library->dlpi_name, "libibverbs.so") != NULL;
	loaded[1] |= strstr(library->dlpi_name, "librxe") != NULL;
	return 0;
}

static void finish_checking(int status, void *unused)
{
	checker_finish();
}

void uapi_exit(void)
{
	bool loaded[2] = { false, false };

	process_flush();
	/* Our destructor runs before other libraries', and a handler added now after them all. */
	if (checker_is_on())
		on_exit(finish_checking, NULL);
	if (!load_relaxed(&discovered) || load_relaxed(&opened))
		return;
	dl_iterate_phdr(note_library, loaded);
	if (loaded[0] && !loaded[1])
		log_error(
			"libibverbs found no rxe provider, and so no device; install the ibverbs-providers package");
}

void uapi_flush(void)
{
	process_flush();
}

void uapi_main_thread_leaves(void)
{
	process_main_thread_leaves();
}

bool uapi_is_in_use(void)
{
	return load_acquire(&current_process);
}
