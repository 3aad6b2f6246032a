/* The table of subcommands, and their help. */
#pragma once

#include <stdio.h>

struct command {
	const char *name;
	/* Takes its own name as argv[0], and returns an exit status. main() answers --help. */
	int (*run)(int argc, char **argv);
	const char *arguments, *summary, *details;
};

const struct command *command_find(const char *name);
const char *command_choices(void);
/* For one command, or for all if it is NULL. */
void help_print(FILE *out, const struct command *command);
