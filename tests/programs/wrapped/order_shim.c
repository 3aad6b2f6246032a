/*
 * Preloaded behind uroce, this stands for an rdma-core whose table is in an order that uroce cannot
 * make out. It reverses only the table with which uroce probes.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

#define SLOTS 128 /* more than any release has */

typedef void set_ops_function(void *context, void *const table[]);

void verbs_set_ops(void *context, void *const table[])
{
	set_ops_function *next = dlsym(RTLD_NEXT, "verbs_set_ops");
	void *reversed[SLOTS];

	/* The probe's entries are small numbers, where a real table has functions or NULL. */
	if (table[0] && (uintptr_t)table[0] <= SLOTS) {
		for (int i = 0; i < SLOTS; i++)
			reversed[i] = table[SLOTS - 1 - i];
		table = reversed;
		fputs("shim: reversed the table\n", stderr);
	}
	next(context, table);
}
