/* The `uroce` command: finds the subcommand, and answers --help and --version. */
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/help.h"
#include "daemon/daemon.h"

static void complain(const char *command, const char *format, va_list arguments)
{
	char line[640];

	vsnprintf(line, sizeof(line), format, arguments);
	if (command)
		text_append(line, sizeof(line), " (see `uroce %s%s--help`)", command,
			    *command ? " " : "");
	text_make_printable(line);
	fprintf(stderr, "uroce: %s\n", line);
}

int fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	complain(NULL, format, arguments);
	va_end(arguments);
	return EXIT_FAILED;
}

int usage_error(const char *command, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	complain(command, format, arguments);
	va_end(arguments);
	return EXIT_USAGE;
}

int option_error(int result, char **argv)
{
	if (result == ':')
		return usage_error(argv[0], "%s needs a value", argv[optind - 1]);
	if (optopt > 0 && optopt < 128 && strncmp(argv[optind - 1], "--", 2) != 0)
		return usage_error(argv[0], "unknown option -%c", optopt);
	return usage_error(argv[0], "unknown option %s", argv[optind - 1]);
}

static bool is_help(const char *argument)
{
	return !strcmp(argument, "--help") || !strcmp(argument, "-h");
}

/* What follows the name of the program that `run` starts is that program's. */
static bool asks_for_help(const struct command *command, int argc, char **argv)
{
	for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
		bool is_value = i > 1 && argv[i - 1][0] == '-' && !strchr(argv[i - 1], '=') &&
				strcmp(argv[i - 1], "--stats") != 0;

		if (is_help(argv[i]))
			return true;
		if (command->run == command_run && argv[i][0] != '-' && !is_value)
			break;
	}
	return false;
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
		return command->run(argc, argv);
	}
	return EXIT_OK;
}

int main(int argc, char **argv)
{
	int status;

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
