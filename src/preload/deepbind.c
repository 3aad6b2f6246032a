#include "preload/deepbind.h"

#include <dlfcn.h>
#include <pthread.h>

#include "base/log.h"
#include "preload/library.h"

#define LIBC_PARTS 3

struct libc {
	struct library parts[LIBC_PARTS];
	unsigned int count;
};

/* Before glibc 2.34, some of its functions are in the other two. */
static int note_if_libc(struct dl_phdr_info *info, size_t size, void *context)
{
	const char *name = basename(info->dlpi_name);
	struct libc *libc = context;

	if (strcmp(name, "libc.so.6") && strcmp(name, "libpthread.so.0") &&
	    strcmp(name, "libdl.so.2"))
		return 0;
	libc->count += library_read(&libc->parts[libc->count], info);
	return libc->count == LIBC_PARTS;
}

/* Another preload between us and libc may look the function up later, and must not find us. */
static bool calls_libc_directly(const struct libc *libc, struct wrapped *wrapped)
{
	const void *next = wrapped_find(wrapped);

	for (unsigned int i = 0; next && i < libc->count; i++)
		if (library_segment_at(&libc->parts[i], next))
			return true;
	return !next;
}

static void divert_libc(void)
{
	struct libc libc = { .count = 0 };
	Dl_info self;
	void *handle =
		dladdr(divert_libc, &self) ? dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
	int error;

	dl_iterate_phdr(note_if_libc, &libc);
	error = handle && libc.count ? 0 : -ENOENT;
	for (struct wrapped *each = __start_uroce_wrapped; each < __stop_uroce_wrapped; each++) {
		const void *wrapper;

		if (error || !calls_libc_directly(&libc, each))
			continue;
		wrapper = each->version ? dlvsym(handle, each->name, each->version)
					: dlsym(handle, each->name);
		for (unsigned int i = 0; wrapper && !error && i < libc.count; i++)
			error = library_divert(&libc.parts[i], each, wrapper);
	}
	if (error)
		log_warn(
			"a library loaded with RTLD_DEEPBIND will find no device, as libc's symbols cannot be changed (%s); load libibverbs first, without that flag",
			strerror(-error));
}

void deepbind_prepare(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, divert_libc);
}
