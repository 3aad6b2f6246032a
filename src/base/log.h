/* One line on standard error for each event. UROCE_LOG sets the level. */
#pragma once

#include <stdarg.h>

#include "base/util.h"

enum log_level {
	LOG_OFF,
	LOG_ERROR,
	LOG_WARN,
	LOG_INFO,
	LOG_DEBUG
};

struct log_limit {
	uint64_t interval_start;
	uint32_t lines;
};

/*
 * Reads UROCE_LOG, unless that has been done; the first log_line() does it otherwise. Returns
 * -EINVAL, after printing a message, if the variable names no level.
 */
int log_init(void) COLD;
void log_line(enum log_level level, const char *format, ...) PRINTF(2) COLD;
bool log_allow(struct log_limit *limit, uint32_t lines_per_interval) COLD;

#define log_error(...) log_line(LOG_ERROR, __VA_ARGS__)
#define log_info(...) log_line(LOG_INFO, __VA_ARGS__)
#define log_debug(...) log_line(LOG_DEBUG, __VA_ARGS__)

/* A program or a peer can repeat a mistake millions of times, so each warning is rate-limited. */
#define log_warn_at_most(count, ...)                     \
	do {                                             \
		static struct log_limit limit_;          \
		if (log_allow(&limit_, count))           \
			log_line(LOG_WARN, __VA_ARGS__); \
	} while (0)
#define log_warn(...) log_warn_at_most(1, __VA_ARGS__)

/* Warns, and evaluates to the negative errno value. */
#define refuse(error, ...)             \
	({                             \
		log_warn(__VA_ARGS__); \
		-(error);              \
	})

/* A cause and its cure, for a failure that someone else will report. */
struct reason {
	char text[318];	       /* "CAUSE; CURE" */
	uint16_t cause_length; /* all of the text if it has no cure */
};

/* Fills in the reason and returns the negative errno. The format's first "; " ends the cause. */
int because(struct reason *reason, int error, const char *format, ...) PRINTF(3);
void reason_format(struct reason *reason, const char *format, va_list arguments);
/* Returns "" if it has none. */
const char *reason_cure(const struct reason *reason);
