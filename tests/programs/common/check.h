/* Assertions for test programs. A failure prints its place and exits with status 1. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Long enough for an emulated or crowded machine; only a failing test waits this long. */
#define PATIENCE_SECONDS 30

#define FAIL(...) check_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))
#define CHECK_EQ(actual, expected) \
	check_equal(__FILE__, __LINE__, #actual, (long long)(actual), (long long)(expected))
#define CHECK_OK(call) CHECK_EQ(call, 0)

/* Yields the pointer. */
#define NOT_NULL(pointer) check_pointer(__FILE__, __LINE__, #pointer, (void *)(pointer))

/* For calls that report failure through errno, beside a result of NULL or -1. */
#define CHECK_FAILS(call, result, error)                                          \
	do {                                                                      \
		errno = 0;                                                        \
		CHECK((call) == (result));                                        \
		check_equal(__FILE__, __LINE__, "errno of " #call, errno, error); \
	} while (0)
#define CHECK_REFUSED(call, error) CHECK_FAILS(call, NULL, error)

#define WAIT_UNTIL(condition)                                                    \
	for (double deadline_ = now_seconds() + PATIENCE_SECONDS; !(condition);) \
	check_deadline(__FILE__, __LINE__, #condition, deadline_)

/* Says what the program is doing; a later failure repeats it. */
void check_context(const char *format, ...) __attribute__((format(printf, 1, 2)));
double now_seconds(void);

_Noreturn void check_fail(const char *file, int line, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void check_equal(const char *file, int line, const char *text, long long actual,
		 long long expected);
void *check_pointer(const char *file, int line, const char *text, void *pointer);
void check_deadline(const char *file, int line, const char *text, double deadline);

#endif
