#include "cli/cli.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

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
