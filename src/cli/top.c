#include "cli/top.h"

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/top_draw.h"
#include "cli/top_screen.h"

static int parse_interval(const char *text, uint64_t *interval)
{
	static const struct unit units[] = {
		{ "", SECOND }, { "s", SECOND }, { "ms", MILLISECOND }, { NULL, 0 }
	};
	double nanoseconds;
	char folded[32];

	if (!text_fold(folded, sizeof(folded), text) ||
	    text_to_quantity(folded, units, &nanoseconds) || nanoseconds < 50 * MILLISECOND ||
	    nanoseconds > 3600 * SECOND)
		return -EINVAL;
	*interval = (uint64_t)nanoseconds;
	return 0;
}

static int parse_options(struct top *top, int argc, char **argv)
{
	static const struct option table[] = {
		{ "interval", required_argument, NULL, 'i' },
		SOURCE_OPTIONS,
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, ":", table, NULL)) != -1) {
		if (option == 'i' && parse_interval(optarg, &top->interval))
			return usage_error("top", "--interval takes 0.05 to 3600 seconds, not '%s'",
					   optarg);
		if (option != 'i' && !source_take_option(&top->source, option))
			return option_error(option, argv);
	}
	if (optind < argc)
		return usage_error("top", "unexpected argument '%s'", argv[optind]);
	return EXIT_OK;
}

static void watch(struct top *top)
{
	uint64_t now, due;

	do {
		if (clock_now() >= top->read_at + top->interval)
			top_update(top);
		top_draw(top);
		now = clock_now();
		due = top->read_at + top->interval;
	} while (screen_wait(due > now ? due - now : 0));
}

int command_top(int argc, char **argv)
{
	struct top top = { .interval = SECOND };
	int status = parse_options(&top, argc, argv);
	struct reason reason;
	int error;

	if (status)
		return status;
	/* Devices that are not up yet are worth waiting for; a wrong name or path is not. */
	error = top_update(&top);
	if (error && error != -ESRCH)
		status = fail("%s", top.reason.text);
	else if (screen_open(&reason))
		status = fail("%s", reason.text);
	else
		watch(&top);
	screen_close();
	top_free(&top);
	return status;
}
