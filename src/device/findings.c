#include "device/findings.h"

#include "device/job.h"
#include "device/state.h"

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

struct finding *finding_slot(struct state *state, uint64_t number)
{
	return &state->findings.entries[(number - 1) % MAX_FINDINGS];
}

/* Returns NULL if its writer has not finished, or has died, or a newer one has its slot. */
static const struct finding *whole_finding(const struct state *state, uint64_t number)
{
	const struct finding *finding = finding_slot((struct state *)state, number);

	return load_acquire(&finding->number) == number && finding->check < CHECKS ? finding : NULL;
}

static uint64_t oldest_kept(const struct state *state)
{
	return max_u64(load_acquire(&state->findings_made), MAX_FINDINGS) - MAX_FINDINGS + 1;
}

uint64_t findings_find_site(const struct state *state, uint64_t site)
{
	uint64_t newest = load_acquire(&state->findings_made);

	for (uint64_t number = oldest_kept(state); number <= newest; number++) {
		const struct finding *finding = whole_finding(state, number);

		if (finding && finding->site == site)
			return number;
	}
	return 0;
}

/* Two processes can add the same site at the same moment. */
static const struct finding *next_distinct(const struct state *state, uint64_t *number)
{
	for (uint64_t next = max_u64(*number + 1, oldest_kept(state));
	     next <= load_acquire(&state->findings_made); next++) {
		const struct finding *finding = whole_finding(state, next);

		if (finding && findings_find_site(state, finding->site) == next) {
			*number = next;
			return finding;
		}
	}
	return NULL;
}

bool findings_next(const struct state *state, uint64_t *number, struct finding *copy)
{
	for (const struct finding *finding; (finding = next_distinct(state, number));) {
		*copy = *finding;
		if (!whole_finding(state, *number) || copy->check >= CHECKS)
			continue;
		TERMINATE(copy->command);
		TERMINATE(copy->text);
		for (size_t i = 0; i < FINDING_CALLS; i++) {
			TERMINATE(copy->calls[i].what);
			TERMINATE(copy->calls[i].stack);
		}
		return true;
	}
	return false;
}

uint64_t findings_count(const struct state *state, uint64_t job)
{
	uint64_t number = 0, count = 0;

	for (const struct finding *finding; (finding = next_distinct(state, &number));)
		count += !job || job_contains(job, finding->job);
	return count;
}
