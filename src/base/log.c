#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"

#define CURE_SEPARATOR "; "
#define LOG_INTERVAL (5 * SECOND)

static const char *const level_names[] = { "off", "error", "warn", "info", "debug" };
static int threshold = -1; /* an enum log_level, once UROCE_LOG has been read */

static void write_line(char *line, size_t size)
{
	size_t length = strnlen(line, size - 1);

	text_make_printable(line);
	line[length] = '\n';
	raw_write(STDERR_FILENO, line, length + 1);
}

/* Returns -EINVAL, after saying so, if UROCE_LOG names no level. */
static int read_level(void)
{
	const char *setting = getenv("UROCE_LOG");
	char word[32], line[160];
	int level;

	text_fold(word, sizeof(word), setting ? setting : "");
	if (!word[0] || !strcmp(word, "warning"))
		return LOG_WARN;
	level = text_find(word, level_names, ARRAY_SIZE(level_names));
	if (level >= 0)
		return level;
	snprintf(line, sizeof(line),
		 "uroce: UROCE_LOG=%s is no log level; choose off, error, warn, info or debug",
		 word);
	write_line(line, sizeof(line));
	return -EINVAL;
}

int log_init(void)
{
	int level;

	if (load_relaxed(&threshold) >= 0)
		return 0;
	level = read_level();
	store_relaxed(&threshold, level < 0 ? LOG_WARN : level);
	return level < 0 ? level : 0;
}

void log_line(enum log_level level, const char *format, ...)
{
	char line[800] = "uroce: ";
	/* Every line begins with "uroce", as one that begins with a device's name does already. */
	size_t prefix = strlen(line);
	int saved_errno = errno;
	va_list arguments;

	log_init();
	if ((int)level > load_relaxed(&threshold))
		return;
	va_start(arguments, format);
	vsnprintf(line + prefix, sizeof(line) - prefix, format, arguments);
	va_end(arguments);
	if (strncmp(line + prefix, "uroce", 5) != 0)
		prefix = 0;
	write_line(line + prefix, sizeof(line) - prefix);
	errno = saved_errno;
}

bool log_allow(struct log_limit *limit, uint32_t lines_per_interval)
{
	uint64_t now = clock_now(), start = load_relaxed(&limit->interval_start);

	if (!start || now - start > LOG_INTERVAL) {
		store_relaxed(&limit->interval_start, now);
		store_relaxed(&limit->lines, 0);
	}
	return fetch_add(&limit->lines, 1) < lines_per_interval;
}

/* Splits the format, not the result, since an argument such as a path may hold a semicolon too. */
void reason_format(struct reason *reason, const char *format, va_list arguments)
{
	const char *separator = strstr(format, CURE_SEPARATOR);
	char cause_format[sizeof(reason->text)];
	size_t cause_length = SIZE_MAX;
	va_list copy;

	if (separator && (size_t)(separator - format) < sizeof(cause_format)) {
		copy_string(cause_format, separator - format + 1, format);
		va_copy(copy, arguments);
		cause_length = vsnprintf(NULL, 0, cause_format, copy);
		va_end(copy);
	}
	vsnprintf(reason->text, sizeof(reason->text), format, arguments);
	reason->cause_length = min_u64(cause_length, strlen(reason->text));
}

const char *reason_cure(const struct reason *reason)
{
	return reason->text +
	       min_u64(reason->cause_length + strlen(CURE_SEPARATOR), strlen(reason->text));
}

int because(struct reason *reason, int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	reason_format(reason, format, arguments);
	va_end(arguments);
	return -error;
}
