#include "preload/library.h"

#include <sys/mman.h>

#include "base/fd.h"

const Elf64_Phdr *library_segment_at(const struct library *library, const void *address)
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

bool library_read(struct library *library, const struct dl_phdr_info *info)
{
	library->info = *info;
	library->symbols = dynamic_address(library, DT_SYMTAB);
	library->names = dynamic_address(library, DT_STRTAB);
	library->hash_table = dynamic_address(library, DT_GNU_HASH);
	return library->symbols && library->names && library->hash_table;
}

static int set_value(const struct library *library, Elf64_Sym *symbol, const void *address)
{
	Elf64_Word flags = library_segment_at(library, symbol)->p_flags;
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
int library_divert(const struct library *library, const struct wrapped *wrapped,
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
