/* Exit statuses and error messages, for every subcommand. */
#pragma once

#include "base/log.h"

enum exit_status {
	EXIT_OK = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_REJECTED = 123, /* the command succeeded, but a check or an expectation did not */
	EXIT_RUN_FAILED = 125,
	EXIT_CANNOT_EXECUTE = 126,
	EXIT_NOT_FOUND = 127,
};

/* These print one line on standard error, and return EXIT_FAILED or EXIT_USAGE. */
int fail(const char *format, ...) PRINTF(1);
int usage_error(const char *command, const char *format, ...) PRINTF(2);
/* For what getopt_long() refused, given opterr = 0 and an option string that starts with ':'. */
int option_error(int result, char **argv);
