/*
 * Where a program's path leads. Resolving one takes system calls, so that is done only if its words
 * suggest our trees, or after libc has found nothing there and a symbolic link may be the reason.
 */
#pragma once

#include <fcntl.h>
#include <limits.h>

#include "base/util.h"

struct place {
	const char *real; /* to pass to libc */
	const char *name; /* the canonical public path if it lies in our trees, or NULL */
	bool is_public;	  /* it got there through /sys or /dev, not the state directory */
	bool is_resolved;
	bool follow; /* a link in the last component */
	int directory;
	char buffer[PATH_MAX];
};

/* Both leave errno alone, and are safe in a signal handler. */
void place_find(struct place *place, int directory, const char *path, bool follow);
/* For a path that libc did not find. Returns true if `real` has changed. */
bool place_find_through_links(struct place *place);

/* After a failed call: whether to make it again. */
static inline bool place_retry(struct place *place)
{
	return errno == ENOENT && place_find_through_links(place);
}

/* Evaluates `call`, which uses place.real, until it has looked in the right place. */
#define AT_PLACE(place, call, failure)                                 \
	({                                                             \
		__typeof__(call) result_;                              \
		do                                                     \
			result_ = (call);                              \
		while (result_ == (failure) && place_retry(&(place))); \
		result_;                                               \
	})

/* Turns a physical path that the kernel gave into the one by which the program came there. */
void place_make_public(char *path);
