#include "preload/deepbind.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "base/log.h"
#include "preload/wrap.h"

#define LIBC_PARTS 3

/* The dynamic symbols of a loaded library. */
struct library {
	struct dl_phdr_info info;
	Elf64_Sym *symbols;
	const char *names;
	const uint32_t *hash_table;
};

struct libc {
	struct library parts[LIBC_PARTS];
	unsigned int count;
};

static const Elf64_Phdr *segment_at(const struct library *library, const void *address)
{
	for (unsigned int i = 0; i < library->info.dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &library->info.dlpi_phdr[i];

		if (segment->p_type == PT_LOAD &&
		    (uintptr_t)address - library->info.dlpi_addr - segment->p_vaddr <
			    segment->p_memsz)
			return segment;
	}
	return NULL;
}

/* The loader has relocated these entries, unless the section is read-only. */
static void *dynamic_address(const struct library *library, Elf64_Sxword tag)
{
	const struct dl_phdr_info *info = &library->info;

	for (unsigned int i = 0; i < info->dlpi_phnum; i++) {
		const Elf64_Dyn *entry =
			u64_to_pointer(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);

		for (; info->dlpi_phdr[i].p_type == PT_DYNAMIC && entry->d_tag; entry++)
			if (entry->d_tag == tag)
				return u64_to_pointer(entry->d_un.d_ptr +
						      (entry->d_un.d_ptr < info->dlpi_addr
							       ? info->dlpi_addr
							       : 0));
	}
	return NULL;
}

/* Before glibc 2.34, some of its functions are in the other two. */
static int note_if_libc(struct dl_phdr_info *info, size_t size, void *context)
{
	const char *name = basename(info->dlpi_name);
	struct libc *libc = context;
	struct library *part = &libc->parts[libc->count];

	if (strcmp(name, "libc.so.6") && strcmp(name, "libpthread.so.0") &&
	    strcmp(name, "libdl.so.2"))
		return 0;
	part->info = *info;
	part->symbols = dynamic_address(part, DT_SYMTAB);
	part->names = dynamic_address(part, DT_STRTAB);
	part->hash_table = dynamic_address(part, DT_GNU_HASH);
	libc->count += part->symbols && part->names && part->hash_table;
	return libc->count == LIBC_PARTS;
}

static int set_value(const struct library *library, Elf64_Sym *symbol, const void *address)
{
	Elf64_Word flags = segment_at(library, symbol)->p_flags;
	int protection =
		PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
	uintptr_t page = (uintptr_t)&symbol->st_value & -(uintptr_t)getpagesize();
	int error = (int)raw_syscall(SYS_mprotect, page, 1L, protection | PROT_WRITE);

	if (error)
		return error;
	store_relaxed(&symbol->st_value, (uintptr_t)address - library->info.dlpi_addr);
	return (int)raw_syscall(SYS_mprotect, page, 1L, protection);
}

static bool is_symbol_of(const struct library *library, const Elf64_Sym *symbol,
			 const struct wrapped *wrapped)
{
	return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
	       !strcmp(library->names + symbol->st_name, wrapped->name) &&
	       (!wrapped->version ||
		library->info.dlpi_addr + symbol->st_value == (uintptr_t)wrapped->function);
}

/* A GNU hash table has four words, a Bloom filter, the buckets, and chains that end in an odd word.
 */
static int divert_symbols(const struct library *library, const struct wrapped *wrapped,
			  const void *wrapper)
{
	const uint32_t *table = library->hash_table, *buckets = table + 4 + 2 * table[2];
	const uint32_t *chains = buckets + table[0];
	uint32_t hash = 5381;
	int error = 0;

	for (const char *letter = wrapped->name; *letter; letter++)
		hash = hash * 33 + (uint8_t)*letter;
	for (uint32_t i = buckets[hash % table[0]]; i && !error;
	     i = chains[i - table[1]] & 1 ? 0 : i + 1)
		if (is_symbol_of(library, &library->symbols[i], wrapped))
			error = set_value(library, &library->symbols[i], wrapper);
	return error;
}

/* Another preload between us and libc may look the function up later, and must not find us. */
static bool calls_libc_directly(const struct libc *libc, struct wrapped *wrapped)
{
	const void *next = wrapped_find(wrapped);

	for (unsigned int i = 0; next && i < libc->count; i++)
		if (segment_at(&libc->parts[i], next))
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
			error = divert_symbols(&libc.parts[i], each, wrapper);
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
