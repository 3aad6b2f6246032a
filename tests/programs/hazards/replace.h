/* The ways in which a program comes to have other pages at the address of a buffer. */
#ifndef HAZARDS_REPLACE_H
#define HAZARDS_REPLACE_H

#include <stddef.h>

#define BUFFER_SIZE (512 * 1024UL)

struct way {
	const char *name;
	char *(*obtain)(void);
	void (*replace)(char *buffer);
};

/* Ends with one that has no name. */
extern const struct way ways[];

#endif
