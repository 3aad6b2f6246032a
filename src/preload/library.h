/* The dynamic symbols of a loaded library, and how to make them lead to our wrappers. */
#pragma once

#include <link.h>

#include "preload/wrap.h"

struct library {
	struct dl_phdr_info info;
	Elf64_Sym *symbols;
	const char *names;
	const uint32_t *hash_table;
};

/* Returns false if it lacks one of the tables. */
bool library_read(struct library *library, const struct dl_phdr_info *info);
/* Returns NULL for an address outside the library. */
const Elf64_Phdr *library_segment_at(const struct library *library, const void *address);
/* From now on, whoever looks the function up in the library gets the wrapper. */
int library_divert(const struct library *library, const struct wrapped *wrapped,
		   const void *wrapper);
