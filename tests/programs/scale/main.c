/* Measures what the stock programs cannot: cost as objects, threads and processes multiply. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "scale.h"

static const struct mode {
	const char *name;
	const char *word; /* what comes before the number, if anything does */
	void (*run)(const char *word, int number);
	const char *help;
} modes[] = {
	{ "latency", "qp|mr", measure_latency, "one-way microseconds beside N idle objects" },
	{ "create", "qp|mr", measure_creation, "milliseconds to make N objects" },
	{ "memory", "qp|mr", measure_memory, "bytes for each of N objects, beyond its rings" },
	{ "round", "first|second|deeper", measure_round, "milliseconds for that round of N QPs" },
	{ "register", NULL, measure_registration, "microseconds for ibv_reg_mr among N mappings" },
	{ "sends", NULL, run_sends, "N 8-byte SENDs between two QPs, for a profiler" },
	{ "threads", NULL, measure_threads, "million WRITEs a second, from N threads together" },
	{ "all-to-all", NULL, measure_all_to_all, "seconds for N processes to connect and talk" },
	{ "hold", NULL, hold_all_to_all, "the same processes, which then stay idle" },
	{ "sink", "ADDRESS", incast_sink, "take WRITEs from N sources at once" },
	{ "source", "ADDRESS", incast_source, "Gbit/s of source number N, counting from 0" },
};

int main(int argc, char **argv)
{
	const struct mode *mode, *end = modes + ARRAY_SIZE(modes);

	setlinebuf(stdout);
	for (mode = modes; mode < end; mode++) {
		if (argc != (mode->word ? 4 : 3) || strcmp(argv[1], mode->name))
			continue;
		mode->run(argv[2], atoi(argv[argc - 1]));
		return 0;
	}
	for (mode = modes; mode < end; mode++)
		fprintf(stderr, "scale %s %s N: %s\n", mode->name, mode->word ? mode->word : "",
			mode->help);
	return 2;
}
