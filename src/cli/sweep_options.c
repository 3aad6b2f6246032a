#include "cli/sweep_options.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "base/text.h"
#include "cli/cli.h"
#include "report/array.h"

#define MAX_JOBS 256

enum option {
	OPTION_FAULTS,
	OPTION_TIMEOUT,
	OPTION_JOBS,
	OPTIONS
};

const char *const fault_family_names[FAULT_FAMILIES] = { "calls", "messages", "connections" };
static const char *const option_names[OPTIONS] = { "--faults", "--timeout", "--jobs" };

static PRINTF(1) int refuse_usage(const char *format, ...)
{
	struct reason reason;
	va_list arguments;

	va_start(arguments, format);
	reason_format(&reason, format, arguments);
	va_end(arguments);
	usage_error("sweep", "%s", reason.text);
	return -EINVAL;
}

static int parse_families(struct sweep_options *options, const char *typed)
{
	char list[128], *rest = list, word[sizeof(list)];

	copy_string(list, sizeof(list), typed);
	for (const char *item; (item = strsep(&rest, ", \t"));) {
		int family;

		text_fold(word, sizeof(word), item);
		family = text_find(word, fault_family_names, FAULT_FAMILIES);
		if (family >= 0)
			options->families |= 1U << family;
		else if (*word)
			return refuse_usage(
				"--faults: '%.40s' is no kind; choose calls, messages or connections",
				word);
	}
	return options->families ? 0
				 : refuse_usage("--faults needs calls, messages or connections");
}

static int parse_value(struct sweep_options *options, enum option option, const char *typed)
{
	char text[64];
	bool fits = text_fold(text, sizeof(text), typed);

	if (option == OPTION_FAULTS)
		return parse_families(options, typed);
	if (option == OPTION_TIMEOUT &&
	    (text_to_timeout(typed, &options->timeout) || !options->timeout))
		return refuse_usage(
			"--timeout: '%.40s' is no time; give one as in 500ms, 5s or 2min", typed);
	if (option == OPTION_JOBS &&
	    (!fits || text_to_integer(text, MAX_JOBS, &options->jobs) || !options->jobs))
		return refuse_usage("--jobs: '%.40s' is no number from 1 to %d", typed, MAX_JOBS);
	return 0;
}

static bool is_option(const char *argument, const char *name)
{
	return strcspn(argument, "=") == strlen(name) && !strncmp(argument, name, strlen(name));
}

static void pass_on(struct sweep_options *options, const char *argument)
{
	*array_push(options->run_options, options->run_option_count) = (char *)argument;
}

/* Returns how many arguments the option took. */
static int take_option(struct sweep_options *options, char **argument)
{
	static const char *const single_run[] = { "--stats", "--report", "--trace" };
	const char *equals = strchr(*argument, '=');

	if (!strcmp(*argument, "--json")) {
		options->json = true;
		return 1;
	}
	for (size_t i = 0; i < ARRAY_SIZE(single_run); i++)
		if (is_option(*argument, single_run[i]))
			return refuse_usage(
				"%s is for one run; add it to a command that the sweep prints",
				single_run[i]);
	for (enum option option = 0; option < OPTIONS; option++) {
		if (!is_option(*argument, option_names[option]))
			continue;
		if (!equals && !argument[1])
			return refuse_usage("%s needs a value", *argument);
		return parse_value(options, option, equals ? equals + 1 : argument[1])
			       ?: 1 + !equals;
	}
	pass_on(options, *argument);
	if (!device_option_takes_value(*argument) || !argument[1])
		return 1;
	pass_on(options, argument[1]);
	return 2;
}

/* Every run, and the command that repeats it, must draw the user's own rules alike. */
static void fix_seed(struct sweep_options *options)
{
	struct settings *settings = &options->devices.settings;
	static char text[24];

	if (!settings->fault_count || settings->seeded)
		return;
	settings->seeded = true;
	settings->seed = (uint32_t)random_u64();
	snprintf(text, sizeof(text), "%llu", (unsigned long long)settings->seed);
	pass_on(options, "--seed");
	pass_on(options, text);
}

static int parse_run_options(struct sweep_options *options)
{
	size_t count = options->run_option_count + 1;
	char *argv[count + 1];

	argv[0] = "sweep";
	for (size_t i = 1; i <= count; i++)
		argv[i] = i < count ? options->run_options[i - 1] : NULL;
	return device_options_parse((int)count, argv, &options->devices) < 0 ? -EINVAL : 0;
}

int sweep_options_parse(int argc, char **argv, struct sweep_options *options)
{
	char **argument = argv + 1;

	*options = (struct sweep_options){ .jobs = 1 };
	while (*argument && **argument == '-' && strcmp(*argument, "--") != 0) {
		int taken = take_option(options, argument);

		if (taken < 0)
			return taken;
		argument += taken;
	}
	options->command = argument + (*argument && !strcmp(*argument, "--"));
	if (parse_run_options(options))
		return -EINVAL;
	if (!*options->command)
		return refuse_usage("no command to sweep");
	if (!options->families)
		options->families = (1 << FAULT_FAMILIES) - 1;
	fix_seed(options);
	return 0;
}

int sweep_options_adopt(struct sweep_options *options, const char *words)
{
	char *rest = array_extend(NULL, 0, strlen(words) + 1);

	options->adopted = memcpy(rest, words, strlen(words) + 1);
	for (const char *word; (word = strsep(&rest, " "));)
		if (*word)
			pass_on(options, word);
	if (parse_run_options(options))
		return -EINVAL;
	fix_seed(options);
	return 0;
}

void sweep_options_free(struct sweep_options *options)
{
	free(options->adopted);
	free(options->run_options);
}

char **sweep_arguments(const struct sweep_options *options, const char *rule)
{
	char **argv = NULL;
	size_t count = 0;

	*array_push(argv, count) = "uroce";
	*array_push(argv, count) = "run";
	for (size_t i = 0; i < options->run_option_count; i++)
		*array_push(argv, count) = options->run_options[i];
	if (rule) {
		*array_push(argv, count) = "--fault";
		*array_push(argv, count) = (char *)rule;
	}
	*array_push(argv, count) = "--";
	for (char **word = options->command; *word; word++)
		*array_push(argv, count) = *word;
	*array_push(argv, count) = NULL;
	return argv;
}
