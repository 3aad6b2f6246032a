/*
 * Small helpers for every file.
 *
 * One error convention holds throughout: a function that can fail returns a negative errno value,
 * and whoever first learns the cause logs it.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COLD __attribute__((cold, noinline))
#define NOINLINE __attribute__((noinline))
/* An entry to the data path. All that it calls is inlined, but for what is COLD or NOINLINE. */
#define HOT __attribute__((flatten))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define CACHE_ALIGNED __attribute__((aligned(64)))

#define KIB 1024UL
#define MIB (1024 * KIB)

/* Cells that another thread or process reads or writes without a lock. */
#define load_relaxed(cell) __atomic_load_n(cell, __ATOMIC_RELAXED)
#define load_acquire(cell) __atomic_load_n(cell, __ATOMIC_ACQUIRE)
#define store_relaxed(cell, value) __atomic_store_n(cell, value, __ATOMIC_RELAXED)
#define store_release(cell, value) __atomic_store_n(cell, value, __ATOMIC_RELEASE)
#define fetch_add(cell, value) __atomic_fetch_add(cell, value, __ATOMIC_SEQ_CST)
#define fetch_or(cell, value) __atomic_fetch_or(cell, value, __ATOMIC_SEQ_CST)
#define exchange(cell, value) __atomic_exchange_n(cell, value, __ATOMIC_SEQ_CST)
#define full_fence() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define store_if_higher(cell, value)                                                              \
	do {                                                                                      \
		__typeof__(*(cell)) seen_ = load_relaxed(cell), value_ = (value);                 \
		while (seen_ < value_ &&                                                          \
		       !__atomic_compare_exchange_n(cell, &seen_, value_, true, __ATOMIC_RELAXED, \
						    __ATOMIC_RELAXED))                            \
			;                                                                         \
	} while (0)

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline uint64_t clamp_u64(uint64_t value, uint64_t low, uint64_t high)
{
	return min_u64(max_u64(value, low), high);
}

static inline uint64_t align_up(uint64_t value, uint64_t power_of_two)
{
	return (value + power_of_two - 1) & ~(power_of_two - 1);
}

static inline unsigned int log2_ceil(uint64_t value)
{
	return value <= 1 ? 0 : 64 - __builtin_clzll(value - 1);
}

static inline void *u64_to_pointer(uint64_t address)
{
	return (void *)(uintptr_t)address;
}

static inline void cpu_relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

static inline void prefetch_for_writing(const void *address)
{
#if defined(__x86_64__)
	/* The builtin gives a mere read unless the compiler is told that the processor has this. */
	__asm__("prefetchw %0" : : "m"(*(const char *)address));
#else
	__builtin_prefetch(address, 1);
#endif
}

/* Copies as much as fits, and always terminates. */
static inline void copy_string(char *to, size_t size, const char *from)
{
	size_t length = strnlen(from, size - 1);

	memcpy(to, from, length);
	to[length] = '\0';
}
