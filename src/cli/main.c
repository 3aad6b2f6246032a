/* The `uroce` command: finds the subcommand, and answers --help and --version. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/device_options.h"
#include "cli/help.h"
#include "cli/host_option.h"
#include "daemon/daemon.h"

static bool is_help(const char *argument)
{
	return !strcmp(argument, "--help") || !strcmp(argument, "-h");
}

/* For `run` and `sweep`, a --help after the name of the program belongs to that program. */
static bool asks_for_help(const struct command *command, int argc, char **argv)
{
	for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
		bool is_value = i > 1 && device_option_takes_value(argv[i - 1]);

		if (is_help(argv[i]))
			return true;
		if (strstr(command->arguments, "COMMAND") && argv[i][0] != '-' && !is_value)
			break;
	}
	return false;
}

/* A command with device options reads --host among them, as a program's arguments may follow. */
static int run_command(const struct command *command, int argc, char **argv)
{
	if (strstr(command->arguments, "DEVICE OPTIONS"))
		argc = device_options_join_lists(argc, argv);
	else
		argc = host_option_extract(argc, argv, false);
	return argc < 0 ? EXIT_USAGE : command->run(argc, argv);
}

static int dispatch(int argc, char **argv)
{
	const struct command *command = command_find(argv[0]);

	if (is_help(argv[0]) || !strcmp(argv[0], "help")) {
		help_print(stdout, argc > 1 ? command_find(argv[1]) : NULL);
	} else if (!strcmp(argv[0], "--version") || !strcmp(argv[0], "-V")) {
		puts("uroce " UROCE_VERSION);
	} else if (!strcmp(argv[0], "daemon")) { /* what spawn_daemon() runs */
		return daemon_main(STARTER_FD) == -ENOTSOCK
			       ? usage_error("up", "the daemon starts by itself")
			       : EXIT_OK;
	} else if (!command) {
		return usage_error("", "'%s' is no command; choose %s", argv[0], command_choices());
	} else if (asks_for_help(command, argc, argv)) {
		help_print(stdout, command);
	} else {
		return run_command(command, argc, argv);
	}
	return EXIT_OK;
}

int main(int argc, char **argv)
{
	int status;

	argc = host_option_extract(argc, argv, true);
	if (argc < 0)
		return EXIT_USAGE;
	if (argc < 2) {
		help_print(stderr, NULL);
		return EXIT_USAGE;
	}
	/* Otherwise the daemon and each program that we start would repeat the message. */
	if (log_init())
		unsetenv("UROCE_LOG");
	opterr = 0;
	status = dispatch(argc - 1, argv + 1);
	if (status == EXIT_OK && strcmp(argv[1], "capture") != 0 &&
	    (fflush(stdout) || ferror(stdout)))
		return fail("cannot write the output: %m; check where it goes");
	return status;
}
