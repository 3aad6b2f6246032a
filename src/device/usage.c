#include "device/usage.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"
#include "device/state.h"

#define HOLDERS_SHOWN 3

const char *const resource_names[RESOURCES] = { "mr",	     "mw",	 "qp",	  "cq",	   "srq",
						"pd",	     "ah",	 "xrcd",  "td",	   "dm",
						"dm_memory", "memory",	 "rc_qp", "uc_qp", "ud_qp",
						"xrc_qp",    "dmabuf_mr" };

const uint64_t resource_maximum[LIMITED_RESOURCES] = {
	[RESOURCE_MR] = 1 << 19,
	[RESOURCE_MW] = 1 << 18,
	[RESOURCE_QP] = 1 << 18,
	[RESOURCE_CQ] = 1 << 18,
	[RESOURCE_SRQ] = 1 << 16,
	[RESOURCE_PD] = 1 << 16,
	[RESOURCE_AH] = 1 << 18,
	[RESOURCE_XRCD] = 1 << 16,
	[RESOURCE_TD] = 1 << 16,
	[RESOURCE_DM] = 1 << 12,
	[RESOURCE_DEVICE_MEMORY] = 16 * MIB,
	[RESOURCE_MEMORY] = UNLIMITED,
};

static uint64_t held_by(const struct state *state, unsigned int device, unsigned int process,
			enum resource resource)
{
	const struct process_slot *slot = &state->processes[process];

	return load_relaxed(&slot->host) == state->devices[device].host
		       ? load_relaxed(&slot->held[device_number(state, device)][resource])
		       : 0;
}

uint64_t usage_current(const struct state *state, unsigned int device, enum resource resource)
{
	uint32_t processes = min_u64(load_acquire(&state->processes_used), MAX_PROCESSES);
	uint64_t total = 0;

	for (uint32_t process = 0; process < processes; process++)
		total += held_by(state, device, process, resource);
	return total;
}

/* Totals the claim's two resources, with `more` new claims. Returns whether both are in limit. */
static bool fits(const struct state *state, unsigned int device, const struct claim *claim,
		 unsigned int more, uint64_t totals[2], enum resource *lacking)
{
	const enum resource resources[] = { claim->resource, claim->detail };
	const uint64_t amounts[] = { more, more * claim->detail_amount };

	totals[0] = totals[1] = 0;
	for (int i = claim->resource == NO_RESOURCE; i < (claim->detail_amount ? 2 : 1); i++) {
		*lacking = resources[i];
		if (__builtin_add_overflow(usage_current(state, device, *lacking), amounts[i],
					   &totals[i]) ||
		    (*lacking < LIMITED_RESOURCES &&
		     totals[i] > state->devices[device].usage.limit[*lacking]))
			return false;
	}
	return true;
}

static void hold(uint64_t held[RESOURCES], const struct claim *claim, int64_t times)
{
	if (claim->resource != NO_RESOURCE)
		fetch_add(&held[claim->resource], times);
	fetch_add(&held[claim->detail], times * claim->detail_amount);
	full_fence();
}

/*
 * There is no lock, since a stopped process could hold it. A process adds its claim and then checks
 * the total again. If several took the last unit at once, each withdraws its claim and retries.
 */
int usage_take(struct state *state, unsigned int device, unsigned int process,
	       const struct claim *claim, enum resource *lacking)
{
	uint64_t *held = state->processes[process].held[device_number(state, device)], totals[2];
	uint64_t *marks = state->devices[device].usage.high_water;

	while (fits(state, device, claim, 1, totals, lacking)) {
		hold(held, claim, 1);
		if (fits(state, device, claim, 0, totals, lacking)) {
			if (claim->resource != NO_RESOURCE)
				store_if_higher(&marks[claim->resource], totals[0]);
			store_if_higher(&marks[claim->detail], totals[1]);
			return 0;
		}
		hold(held, claim, -1);
	}
	return -ENOMEM;
}

void usage_return(struct state *state, unsigned int device, unsigned int process,
		  const struct claim *claim)
{
	hold(state->processes[process].held[device_number(state, device)], claim, -1);
}

void usage_return_all(struct state *state, unsigned int process)
{
	for (unsigned int number = 0; number < MAX_HOST_DEVICES; number++)
		for (unsigned int resource = 0; resource < RESOURCES; resource++)
			store_relaxed(&state->processes[process].held[number][resource], 0);
}

static const char *amount_text(char text[32], enum resource resource, uint64_t amount)
{
	if (resource_is_bytes(resource))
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
			uint64_t held = held_by(state, device, i, resource);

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
	const struct adapter *adapter = &state->devices[device].adapter;
	bool adapters_own = adapter->name[0] && !adapter_is_lowered(adapter, (enum trait)lacking);
	char holders[256] = "", what[64] = "", used[32], limit[32];

	fetch_add(&usage->refusals[lacking], 1);
	if (claim->detail >= LIMITED_RESOURCES)
		fetch_add(&usage->refusals[claim->detail], 1);
	if (!log_allow(&limits[lacking], 1))
		return;
	if (resource_is_bytes(lacking)) {
		text_append(what, sizeof(what), "%s memory for %s more",
			    lacking == RESOURCE_MEMORY ? "registered" : "device",
			    amount_text(used, lacking, claim->detail_amount));
	} else {
		for (const char *letter = resource_names[lacking]; *letter; letter++)
			text_append(what, sizeof(what), "%c", toupper(*letter));
		text_append(what, sizeof(what), " resources");
	}
	describe_holders(state, device, lacking, holders, sizeof(holders));
	log_line(LOG_WARN, "%s: out of %s: %s of %s%s in use%s; %s%s", state->devices[device].name,
		 what, amount_text(used, lacking, usage_current(state, device, lacking)),
		 amount_text(limit, lacking, usage->limit[lacking]),
		 adapters_own ? adapter_origin(adapter, (enum trait)lacking).text : "", holders,
		 !adapters_own && usage->limit[lacking] != resource_maximum[lacking]
			 ? "raise --limit "
			 : "release some of each ",
		 resource_names[lacking]);
}
