/*
 * Keeps ThreadSanitizer, in a program built with it, from reporting our work. It sees our calls of
 * libc but not our atomics, and an adapter's DMA is nothing that it would see at all.
 */
#pragma once

#include "base/util.h"

#define ANNOTATION(name) \
	void name(const char *file, int line) __attribute__((weak, visibility("default")))

ANNOTATION(AnnotateIgnoreWritesBegin); /* ThreadSanitizer ignores reads along with writes */
ANNOTATION(AnnotateIgnoreWritesEnd);
#undef ANNOTATION
void __tsan_acquire(void *address) __attribute__((weak, visibility("default")));
void __tsan_release(void *address) __attribute__((weak, visibility("default")));

static inline bool races_are_watched(void)
{
	return AnnotateIgnoreWritesBegin;
}

static inline void races_ignore(void)
{
	if (unlikely(AnnotateIgnoreWritesBegin))
		AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
}

static inline void races_heed(void)
{
	if (unlikely(AnnotateIgnoreWritesEnd))
		AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
}

/* These two show it a lock of our own. */
static inline void races_acquire(void *lock)
{
	if (unlikely(__tsan_acquire))
		__tsan_acquire(lock);
}

static inline void races_release(void *lock)
{
	if (unlikely(__tsan_release))
		__tsan_release(lock);
}
