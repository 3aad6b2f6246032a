#include "check.h"

#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static _Thread_local char context[256];

void check_context(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(context, sizeof(context), format, args);
	va_end(args);
}

double now_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

void check_fail(const char *file, int line, const char *format, ...)
{
	int error = errno;
	va_list args;

	fflush(stdout);
	fprintf(stderr, "%s:%d: ", file, line);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fprintf(stderr, " (last errno: %s)\n", strerror(error));
	if (context[0])
		fprintf(stderr, "  during: %s\n", context);
	/* Exit handlers may hang on the very state that failed. */
	_exit(1);
}

void check_equal(const char *file, int line, const char *text, long long actual, long long expected)
{
	if (actual != expected)
		check_fail(file, line, "%s is %lld, not %lld", text, actual, expected);
}

void *check_pointer(const char *file, int line, const char *text, void *pointer)
{
	if (!pointer)
		check_fail(file, line, "%s is NULL", text);
	return pointer;
}

void check_deadline(const char *file, int line, const char *text, double deadline)
{
	if (now_seconds() > deadline)
		check_fail(file, line, "waited in vain for %s", text);
	/* Whoever is waited for may need this very core. */
	sched_yield();
}
