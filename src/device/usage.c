#include "device/usage.h"

#include <ctype.h>
#include <stdio.h>

#include "base/robust.h"
#include "base/text.h"
#include "device/state.h"

#define HOLDERS_SHOWN 3

const char *const resource_names[RESOURCES] = { "mr", "mw",	"qp",	 "cq",	  "srq",  "pd",
						"ah", "memory", "rc_qp", "uc_qp", "ud_qp" };

const uint64_t resource_maximum[LIMITED_RESOURCES] = {
	[RESOURCE_MR] = 1 << 19, [RESOURCE_MW] = 1 << 18,	[RESOURCE_QP] = 1 << 18,
	[RESOURCE_CQ] = 1 << 18, [RESOURCE_SRQ] = 1 << 16,	[RESOURCE_PD] = 1 << 16,
	[RESOURCE_AH] = 1 << 18, [RESOURCE_MEMORY] = UNLIMITED,
};

static void recount(struct state *state, unsigned int device)
{
	for (unsigned int resource = 0; resource < RESOURCES; resource++) {
		uint64_t total = 0;

		for (unsigned int process = 0; process < state->processes_used; process++)
			total += state->processes[process].held[device][resource];
		store_relaxed(&state->devices[device].usage.current[resource], total);
	}
}

static struct usage *lock_usage(struct state *state, unsigned int device)
{
	struct usage *usage = &state->devices[device].usage;

	if (robust_lock(&usage->lock))
		recount(state, device);
	return usage;
}

static bool fits(const struct usage *usage, enum resource resource, uint64_t amount)
{
	return resource >= LIMITED_RESOURCES ||
	       amount <= usage->limit[resource] - usage->current[resource];
}

static void add(struct usage *usage, uint64_t *held, enum resource resource, uint64_t amount)
{
	cell_add(&held[resource], amount);
	cell_add(&usage->current[resource], amount);
	if (usage->current[resource] > usage->high_water[resource])
		store_relaxed(&usage->high_water[resource], usage->current[resource]);
}

int usage_take(struct state *state, unsigned int device, unsigned int process,
	       const struct claim *claim, enum resource *lacking)
{
	struct usage *usage = lock_usage(state, device);
	uint64_t *held = state->processes[process].held[device];
	int error = -ENOMEM;

	if (!fits(usage, claim->resource, 1)) {
		*lacking = claim->resource;
	} else if (!fits(usage, claim->detail, claim->detail_amount)) {
		*lacking = claim->detail;
	} else {
		add(usage, held, claim->resource, 1);
		add(usage, held, claim->detail, claim->detail_amount);
		error = 0;
	}
	pthread_mutex_unlock(&usage->lock);
	return error;
}

void usage_return(struct state *state, unsigned int device, unsigned int process,
		  const struct claim *claim)
{
	struct usage *usage = lock_usage(state, device);
	uint64_t *held = state->processes[process].held[device];

	add(usage, held, claim->resource, -1ULL);
	add(usage, held, claim->detail, -claim->detail_amount);
	pthread_mutex_unlock(&usage->lock);
}

void usage_return_all(struct state *state, unsigned int process)
{
	for (unsigned int device = 0; device < state->device_count; device++) {
		struct usage *usage = lock_usage(state, device);
		uint64_t *held = state->processes[process].held[device];

		for (unsigned int resource = 0; resource < RESOURCES; resource++)
			add(usage, held, resource, -held[resource]);
		pthread_mutex_unlock(&usage->lock);
	}
}

static const char *amount_text(char text[32], enum resource resource, uint64_t amount)
{
	if (resource == RESOURCE_MEMORY)
		return text_bytes(text, 32, (double)amount);
	snprintf(text, 32, "%llu", (unsigned long long)amount);
	return text;
}

static void describe_holders(const struct state *state, unsigned int device, enum resource resource,
			     char *text, size_t size)
{
	bool shown[MAX_PROCESSES] = { 0 };
	char amount[32];

	for (int place = 0; place < HOLDERS_SHOWN; place++) {
		uint64_t most = 0;
		unsigned int holder = 0;

		for (unsigned int i = 0; i < state->processes_used; i++) {
			uint64_t held = load_relaxed(&state->processes[i].held[device][resource]);

			if (!shown[i] && held > most) {
				most = held;
				holder = i;
			}
		}
		if (!most)
			break;
		shown[holder] = true;
		text_append(text, size, "%s%s by pid %d %s", place ? ", " : " (",
			    amount_text(amount, resource, most), state->processes[holder].pid,
			    state->processes[holder].command);
	}
	if (text[0])
		text_append(text, size, ")");
}

void usage_refuse(struct state *state, unsigned int device, const struct claim *claim,
		  enum resource lacking)
{
	static struct log_limit limits[LIMITED_RESOURCES];
	struct usage *usage = &state->devices[device].usage;
	char holders[256] = "", what[64] = "", used[32], limit[32];

	fetch_add(&usage->refusals[lacking], 1);
	if (claim->detail >= LIMITED_RESOURCES)
		fetch_add(&usage->refusals[claim->detail], 1);
	if (!log_allow(&limits[lacking], 1))
		return;
	if (lacking == RESOURCE_MEMORY) {
		text_append(what, sizeof(what), "registered memory for %s more",
			    amount_text(used, lacking, claim->detail_amount));
	} else {
		for (const char *letter = resource_names[lacking]; *letter; letter++)
			text_append(what, sizeof(what), "%c", toupper(*letter));
		text_append(what, sizeof(what), " resources");
	}
	describe_holders(state, device, lacking, holders, sizeof(holders));
	log_line(LOG_WARN, "%s: out of %s: %s of %s in use%s; %s%s", state->devices[device].name,
		 what, amount_text(used, lacking, load_relaxed(&usage->current[lacking])),
		 amount_text(limit, lacking, usage->limit[lacking]), holders,
		 usage->limit[lacking] < resource_maximum[lacking] ? "raise --limit "
								   : "release some of each ",
		 resource_names[lacking]);
}
