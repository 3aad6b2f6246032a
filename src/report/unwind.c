#include "report/unwind.h"

#include <elfutils/libdwfl.h>
#include <stdio.h>

#define MAX_FRAMES 64

struct unwinding {
	Dwfl *session;
	size_t count;
	struct {
		const char *path;
		Dwarf_Addr address;
	} frames[MAX_FRAMES];
};

static bool is_file(const char *path, const char *prefix)
{
	return !strncmp(basename(path), prefix, strlen(prefix));
}

static bool is_ours(const char *path)
{
	return is_file(path, "liburoce-preload.");
}

static bool is_rdma_core(const char *path)
{
	return is_file(path, "libibverbs.") || is_file(path, "librdmacm.") ||
	       is_file(path, "librxe-");
}

bool unwind_is_system_file(const char *path)
{
	return is_ours(path) || is_rdma_core(path) || is_file(path, "libc.") ||
	       is_file(path, "libc-") || is_file(path, "libpthread") || is_file(path, "[vdso") ||
	       is_file(path, "libasan.") || is_file(path, "libtsan.") || is_file(path, "libubsan.");
}

static int add_frame(Dwfl_Frame *frame, void *context)
{
	struct unwinding *unwinding = context;
	Dwarf_Addr address, bias;
	Dwfl_Module *module;
	bool is_running_it;

	if (!dwfl_frame_pc(frame, &address, &is_running_it))
		return DWARF_CB_ABORT;
	address -= !is_running_it; /* from the return address to the call */
	module = dwfl_addrmodule(unwinding->session, address);
	if (!module || !dwfl_module_getelf(module, &bias))
		return DWARF_CB_OK;
	unwinding->frames[unwinding->count].address = address - bias;
	unwinding->frames[unwinding->count++].path =
		dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
	return unwinding->count < MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

/* The frame that the program called, such as sem_wait(), but not what uroce calls in its turn. */
static size_t find_first(const struct unwinding *unwinding)
{
	size_t own = 0, called;

	while (own < unwinding->count && unwind_is_system_file(unwinding->frames[own].path))
		own++;
	if (!own || own == unwinding->count)
		return own;
	for (called = own - 1; called && is_ours(unwinding->frames[called].path);)
		called--;
	return called == own - 1 || is_rdma_core(unwinding->frames[called].path) ? called : own;
}

static void describe(const struct unwinding *unwinding, char text[STACK_TEXT_SIZE])
{
	size_t used = 0;

	for (size_t i = find_first(unwinding); i < unwinding->count; i++) {
		size_t length;

		if (is_ours(unwinding->frames[i].path))
			continue;
		length = snprintf(text + used, STACK_TEXT_SIZE - used, "%s+0x%lx\n",
				  unwinding->frames[i].path,
				  (unsigned long)unwinding->frames[i].address);
		if (length >= STACK_TEXT_SIZE - used)
			break;
		used += length;
	}
	text[used] = '\0';
}

/* Unwinding needs only the files themselves, and looking for more is slow. */
static int find_no_debuginfo(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			     const char *file, const char *link, GElf_Word crc, char **found)
{
	return -1;
}

void unwind_thread(pid_t process, pid_t thread, char text[STACK_TEXT_SIZE])
{
	static const Dwfl_Callbacks callbacks = { .find_elf = dwfl_linux_proc_find_elf,
						  .find_debuginfo = find_no_debuginfo };
	struct unwinding unwinding = { .session = dwfl_begin(&callbacks) };

	/* By the thread, since a process whose first thread has ended shows no mappings. */
	if (unwinding.session && !dwfl_linux_proc_report(unwinding.session, thread) &&
	    !dwfl_report_end(unwinding.session, NULL, NULL) &&
	    !dwfl_linux_proc_attach(unwinding.session, process, true))
		dwfl_getthread_frames(unwinding.session, thread, add_frame, &unwinding);
	describe(&unwinding, text);
	dwfl_end(unwinding.session);
}
