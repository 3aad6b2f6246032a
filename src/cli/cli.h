/* The subcommands, and what they share. */
#pragma once

#include "base/log.h"

enum exit_status {
	EXIT_OK = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_RUN_FAILED = 125,
	EXIT_CANNOT_EXECUTE = 126,
	EXIT_NOT_FOUND = 127,
};

/* Each takes its own name as argv[0], and returns an exit status. main() answers --help. */
int command_run(int argc, char **argv);
int command_up(int argc, char **argv);
int command_down(int argc, char **argv);
int command_status(int argc, char **argv);
int command_stat(int argc, char **argv);
int command_top(int argc, char **argv);
int command_explain(int argc, char **argv);
int command_fault(int argc, char **argv);
int command_link(int argc, char **argv);
int command_capture(int argc, char **argv);
int command_doctor(int argc, char **argv);

/* These print one line on standard error, and return EXIT_FAILED or EXIT_USAGE. */
int fail(const char *format, ...) PRINTF(1);
int usage_error(const char *command, const char *format, ...) PRINTF(2);
/* For what getopt_long() refused, given opterr = 0 and an option string that starts with ':'. */
int option_error(int result, char **argv);

/* The preloaded library that belongs to this program. Returns -ENOENT with the reason. */
int find_library(char *path, size_t size, struct reason *reason);
/* Returns -ENOENT, with the cure, if libibverbs has no rxe provider. */
int check_provider(struct reason *reason);
