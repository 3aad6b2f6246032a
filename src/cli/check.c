#include "cli/check.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/random.h"
#include "base/text.h"
#include "report/findings.h"
#include "report/format.h"

static struct {
	uint64_t id;
	uint64_t made_before;		/* findings, by earlier runs */
	uint64_t printed[MAX_FINDINGS]; /* their numbers, by slot */
	uint64_t sites[CHECKS];
} run;

static bool wanted(const struct job *job)
{
	return job->options->checks;
}

static int begin(struct job *job, struct reason *reason)
{
	char setting[32];

	run.id = random_u64();
	run.made_before = load_acquire(&job->session->state->findings_made);
	snprintf(setting, sizeof(setting), "%" PRIx32 ":%" PRIx64, job->options->checks, run.id);
	return setenv("UROCE_CHECK", setting, true) ? because(reason, ENOMEM, "out of memory") : 0;
}

/* In one write, so that the program's own lines do not come between. */
static void print_whole(const struct finding *finding)
{
	char buffer[4 * BUFSIZ];

	setvbuf(stderr, buffer, _IOFBF, sizeof(buffer));
	finding_print(stderr, finding);
	fflush(stderr);
	setvbuf(stderr, NULL, _IONBF, 0);
}

/* From the start each time, since an earlier finding may be finished after a later one. */
static void print_new_findings(struct job *job)
{
	struct finding finding;

	for (uint64_t number = run.made_before;
	     findings_next(job->session->state, &number, &finding);) {
		if (finding.run != run.id || run.printed[number % MAX_FINDINGS] == number)
			continue;
		run.printed[number % MAX_FINDINGS] = number;
		run.sites[finding.check]++;
		finding.count = 1; /* the total comes at the end */
		print_whole(&finding);
	}
}

static bool summarise(struct job *job)
{
	uint64_t times[CHECKS] = { 0 }, sites = 0;
	struct finding finding;
	char list[640] = "";

	for (uint64_t number = run.made_before;
	     findings_next(job->session->state, &number, &finding);)
		times[finding.check] += finding.run == run.id ? finding.count : 0;
	for (int check = 0; check < CHECKS; check++) {
		if (!run.sites[check])
			continue;
		text_append(list, sizeof(list), "%s%s", sites ? ", " : "", check_infos[check].name);
		if (times[check] > 1)
			text_append(list, sizeof(list), " (%s times)",
				    format_count(times[check]).text);
		sites += run.sites[check];
	}
	if (sites)
		fprintf(stderr, "uroce: %" PRIu64 " finding%s: %s\n", sites, sites == 1 ? "" : "s",
			list);
	return !sites;
}

const struct job_observer check_observer = { wanted, begin, print_new_findings, summarise };
