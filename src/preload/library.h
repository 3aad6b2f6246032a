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
/* Its SONAME, or else the name of its file. */
const char *library_name(const struct library *library);
/* The name of one of its direct dependencies, or NULL after the last. */
const char *library_needed(const struct library *library, unsigned int index);
/*
 * Its own function of that name in the default version, diverted or not, or NULL. Unlike dlsym(),
 * this does not wait for constructors and destructors.
 */
void *library_function(const struct library *library, const char *name, bool must_have_version);
/* From now on, whoever looks the function up in the library gets the wrapper. */
int library_divert(const struct library *library, const struct wrapped *wrapped,
		   const void *wrapper);
