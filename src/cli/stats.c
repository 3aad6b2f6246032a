#include "cli/stats.h"

#include "cli/cli.h"
#include "cli/job_outcome.h"
#include "report/from_state.h"
#include "report/to_text.h"

static bool wants_stats(const struct job *job)
{
	return job->options->stats;
}

static bool print_stats(struct job *job)
{
	const struct state *state = job->session->state;

	for_each_host_device(device, state, job->session->host) {
		unsigned int index = device_index(state, device);
		struct report report = { 0 };
		struct counters counters;
		struct reading *reading;
		struct reason reason;

		if (job_read_counters(job, index, &counters, &reason)) {
			fail("no statistics: %s", reason.text);
			break;
		}
		reading = report_add_cells(&report, device->label, counters.cells);
		reading_add_fired_rules(reading, state, index, job->before.rules);
		report_print_caused(stderr, reading);
		report_free(&report);
	}
	return true;
}

const struct job_observer stats_observer = { .wanted = wants_stats, .end = print_stats };
