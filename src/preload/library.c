#include "preload/library.h"

#include <sys/mman.h>

#include "base/fd.h"

#define VERSION_HIDDEN 0x8000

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

static const Elf64_Dyn *dynamic_entry(const struct library *library, Elf64_Sxword tag,
				      unsigned int index)
{
	const struct dl_phdr_info *info = &library->info;

	for (unsigned int i = 0; i < info->dlpi_phnum; i++) {
		const Elf64_Dyn *entry =
			u64_to_pointer(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);

		for (; info->dlpi_phdr[i].p_type == PT_DYNAMIC && entry->d_tag; entry++)
			if (entry->d_tag == tag && !index--)
				return entry;
	}
	return NULL;
}

/* The loader has relocated these entries, unless the section is read-only. */
static void *dynamic_address(const struct library *library, Elf64_Sxword tag)
{
	const Elf64_Dyn *entry = dynamic_entry(library, tag, 0);
	uintptr_t base = library->info.dlpi_addr;

	if (!entry)
		return NULL;
	return u64_to_pointer(entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0));
}

bool library_read(struct library *library, const struct dl_phdr_info *info)
{
	library->info = *info;
	library->symbols = dynamic_address(library, DT_SYMTAB);
	library->names = dynamic_address(library, DT_STRTAB);
	library->hash_table = dynamic_address(library, DT_GNU_HASH);
	return library->symbols && library->names && library->hash_table;
}

const char *library_name(const struct library *library)
{
	const Elf64_Dyn *entry = dynamic_entry(library, DT_SONAME, 0);

	return basename(entry ? library->names + entry->d_un.d_val : library->info.dlpi_name);
}

const char *library_needed(const struct library *library, unsigned int index)
{
	const Elf64_Dyn *entry = dynamic_entry(library, DT_NEEDED, index);

	return entry ? basename(library->names + entry->d_un.d_val) : NULL;
}

/* A diverted symbol has no use for its size, so that keeps its former value. */
static int set_value(const struct library *library, Elf64_Sym *symbol, const void *address)
{
	Elf64_Word flags = library_segment_at(library, symbol)->p_flags;
	int protection =
		PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
	uintptr_t page = (uintptr_t)&symbol->st_value & -(uintptr_t)getpagesize();
	size_t length = (uintptr_t)(symbol + 1) - page;
	int error = (int)raw_syscall(SYS_mprotect, page, length, protection | PROT_WRITE);

	if (error)
		return error;
	symbol->st_size = symbol->st_value;
	store_release(&symbol->st_value, (uintptr_t)address - library->info.dlpi_addr);
	return (int)raw_syscall(SYS_mprotect, page, length, protection);
}

/*
 * The index of the next function of that name, or 0. A GNU hash table has four words, a Bloom
 * filter, the buckets, and chains that end in an odd word.
 */
static uint32_t next_named(const struct library *library, const char *name, uint32_t index)
{
	const uint32_t *table = library->hash_table, *buckets = table + 4 + 2 * table[2];
	const uint32_t *chains = buckets + table[0];
	uint32_t hash = 5381;

	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (uint8_t)*letter;
	do {
		if (index)
			index = chains[index - table[1]] & 1 ? 0 : index + 1;
		else
			index = table[0] ? buckets[hash % table[0]] : 0;
	} while (index && (ELF64_ST_TYPE(library->symbols[index].st_info) != STT_FUNC ||
			   library->symbols[index].st_shndx == SHN_UNDEF ||
			   strcmp(library->names + library->symbols[index].st_name, name) != 0));
	return index;
}

void *library_function(const struct library *library, const char *name, bool must_have_version)
{
	const Elf64_Half *versions = dynamic_address(library, DT_VERSYM);

	for (uint32_t i = 0; (i = next_named(library, name, i));) {
		const Elf64_Sym *symbol = &library->symbols[i];
		Elf64_Half version = versions ? versions[i] : VER_NDX_GLOBAL;
		void *function =
			u64_to_pointer(library->info.dlpi_addr + load_acquire(&symbol->st_value));

		if (version & VERSION_HIDDEN || (must_have_version && version <= VER_NDX_GLOBAL))
			continue;
		return library_segment_at(library, function)
			       ? function
			       : u64_to_pointer(library->info.dlpi_addr + symbol->st_size);
	}
	return NULL;
}

int library_divert(const struct library *library, const struct wrapped *wrapped,
		   const void *wrapper)
{
	int error = 0;

	for (uint32_t i = 0; !error && (i = next_named(library, wrapped->name, i));)
		if (!wrapped->version || library->info.dlpi_addr + library->symbols[i].st_value ==
						 (uintptr_t)wrapped->function)
			error = set_value(library, &library->symbols[i], wrapper);
	return error;
}
