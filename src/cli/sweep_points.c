#include "cli/sweep_points.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/errno_name.h"
#include "base/text.h"
#include "cli/sweep_options.h"
#include "device/calls.h"
#include "report/array.h"
#include "report/json.h"

#define SILENCE_TIME (8 * SECOND) /* until the connection manager gives up */

enum {
	NEEDS_RC = 1,
	NEEDS_SRQ = 2,
	LASTS = 4, /* it fires again on every retry */
};

static const struct message_fault {
	const char *rule, *effect;
	enum fault_direction direction;
	unsigned int traits;
} message_faults[] = {
	{ "qp-fatal,direction=tx", "IBV_EVENT_QP_FATAL", DIRECTION_TX, 0 },
	{ "memory,direction=tx", "IBV_WC_LOC_PROT_ERR", DIRECTION_TX, 0 },
	{ "cq-error,direction=tx", "IBV_EVENT_CQ_ERR", DIRECTION_TX, 0 },
	{ "device-fatal,direction=tx", "IBV_EVENT_DEVICE_FATAL", DIRECTION_TX, 0 },
	{ "qp-fatal,direction=rx", "IBV_EVENT_QP_FATAL", DIRECTION_RX, 0 },
	{ "memory,direction=rx", "a protection error", DIRECTION_RX, 0 },
	{ "nak=access", "IBV_WC_REM_ACCESS_ERR for the sender", DIRECTION_RX, NEEDS_RC },
	{ "nak=sequence", "IBV_WC_RETRY_EXC_ERR for the sender", DIRECTION_RX, NEEDS_RC | LASTS },
	{ "srq-error,direction=rx", "IBV_EVENT_SRQ_ERR", DIRECTION_RX, NEEDS_SRQ },
};

struct survey {
	const struct state *state;
	const struct census_entry **entries; /* as they appeared */
	size_t count;
	json_t *points;
};

/* `fault` is a string that the point takes over. */
static json_t *add_point(struct survey *survey, enum fault_family family, const char *rule,
			 json_t *fault)
{
	json_t *point = json_pack("{ss ss so}", "family", fault_family_names[family], "rule", rule,
				  "fault", fault);

	json_array_append_new(survey->points, point);
	return point;
}

static PRINTF(1) json_t *describe(const char *format, ...)
{
	va_list arguments;
	char text[256];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	text_make_printable(text);
	return json_text(text);
}

static struct short_name {
	char text[HOST_NAME_SIZE + 64];
} name_process(const struct survey *survey, const struct census_entry *entry)
{
	const char *host = state_host_name(survey->state, entry->host);
	struct short_name name = { "" };

	text_append(name.text, sizeof(name.text), "`%.47s`%s%s", entry->command,
		    *host ? " on " : "", host);
	return name;
}

static void append_after(char rule[FAULT_TEXT_SIZE], uint64_t skipped, bool once)
{
	if (skipped)
		text_append(rule, FAULT_TEXT_SIZE, ",after=%llu", (unsigned long long)skipped);
	if (once)
		text_append(rule, FAULT_TEXT_SIZE, ",count=1");
}

static void add_call(struct survey *survey, const struct census_entry *entry, uint64_t use)
{
	const struct call_info *info = &call_infos[entry->call.name];
	char rule[FAULT_TEXT_SIZE] = "";
	json_t *point;

	text_append(rule, sizeof(rule), "call=%s,errno=%s,site=%08x", info->name,
		    errno_name(info->error), entry->site);
	append_after(rule, use, true);
	point = add_point(survey, FAMILY_CALLS, rule,
			  describe("%s fails with %s in %s, at use %llu of its call site",
				   info->name, errno_name(info->error),
				   name_process(survey, entry).text, (unsigned long long)use + 1));
	json_object_set_new(point, "stack", json_text(entry->call.stack));
	json_object_set_new(point, "releases", json_boolean(info->traits & CALL_RELEASES));
}

/* Another run may poll far less often, so there the later use is the second. */
static void add_calls(struct survey *survey, const struct census_entry *entry)
{
	uint64_t uses = min_u64(entry->call.uses, UINT32_MAX);

	add_call(survey, entry, 0);
	if (uses > 1)
		add_call(survey, entry,
			 call_infos[entry->call.name].traits & CALL_POLLS ? 1 : uses / 2);
}

/* A WRITE or a READ leaves no mark at its target, but its sender has counted it. */
static uint64_t count_received(const struct survey *survey, const struct census_entry *qp)
{
	uint64_t received = qp->qp.received;

	for (size_t i = 0; i < survey->count; i++)
		if (survey->entries[i]->qpn && survey->entries[i]->qp.peer_qpn == qp->qpn)
			received = max_u64(received, survey->entries[i]->qp.sent);
	return received;
}

static void add_message(struct survey *survey, const struct census_entry *qp,
			const struct message_fault *fault, uint64_t index, uint64_t total)
{
	char rule[FAULT_TEXT_SIZE] = "";

	text_append(rule, sizeof(rule), "%s,site=%08x", fault->rule, qp->site);
	append_after(rule, index, !(fault->traits & LASTS));
	add_point(survey, FAMILY_MESSAGES, rule,
		  describe("%s, as QP 0x%x of %s %s message %llu of %llu", fault->effect, qp->qpn,
			   name_process(survey, qp).text,
			   fault->direction == DIRECTION_TX ? "sends" : "receives",
			   (unsigned long long)index + 1, (unsigned long long)total));
}

static void add_messages(struct survey *survey, const struct census_entry *qp)
{
	uint64_t received = count_received(survey, qp);

	for (const struct message_fault *fault = message_faults;
	     fault < message_faults + ARRAY_SIZE(message_faults); fault++) {
		uint64_t total = min_u64(fault->direction == DIRECTION_TX ? qp->qp.sent : received,
					 UINT32_MAX);

		if (!total || (fault->traits & NEEDS_RC && !qp->qp.reliable) ||
		    (fault->traits & NEEDS_SRQ && !qp->qp.has_srq))
			continue;
		add_message(survey, qp, fault, 0, total);
		if (total > 2)
			add_message(survey, qp, fault, total / 2, total);
		if (total > 1)
			add_message(survey, qp, fault, total - 1, total);
	}
}

static void add_step(struct survey *survey, const struct device *device,
		     enum connection_fault fault, enum connection_step step, uint32_t index)
{
	static const char *const effects[CONNECTION_FAULTS] = { NULL, "a rejection", "silence",
								"a disconnection",
								"the device's removal" };
	static const char *const moments[CONNECTION_STEPS] = {
		"resolves an address", "resolves a route", "receives a REQ",
		"receives a REP",      "receives an RTU",  "receives a DREQ",
	};
	const struct state *state = survey->state;
	char rule[FAULT_TEXT_SIZE] = "";
	json_t *point;

	text_append(rule, sizeof(rule), "connection=%s,step=%s", connection_fault_names[fault],
		    connection_step_names[step]);
	if (state_is_cluster(state))
		text_append(rule, sizeof(rule), ",host=%s", state_host_name(state, device->host));
	if (host_end_device(state, device->host) > host_first_device(state, device->host) + 1)
		text_append(rule, sizeof(rule), ",device=%s", device->name);
	append_after(rule, index, true);
	point = add_point(survey, FAMILY_CONNECTIONS, rule,
			  describe("%s, as %s %s (%u of %u)", effects[fault], device->label,
				   moments[step], index + 1, device->connection_steps[step]));
	if (fault == CONNECTION_SILENCE && step >= STEP_REQUEST)
		json_object_set_new(point, "patience", json_u64(SILENCE_TIME));
}

static void add_connections(struct survey *survey, const struct device *device)
{
	for (enum connection_step step = 0; step < CONNECTION_STEPS; step++) {
		uint32_t total = device->connection_steps[step];

		for (enum connection_fault fault = 1; total && fault < CONNECTION_FAULTS; fault++) {
			if (!connection_fault_suits(fault, step))
				continue;
			add_step(survey, device, fault, step, 0);
			if (total > 1)
				add_step(survey, device, fault, step, total - 1);
		}
	}
}

static int compare_order(const void *a, const void *b)
{
	return (int)(*(const struct census_entry *const *)a)->order -
	       (int)(*(const struct census_entry *const *)b)->order;
}

json_t *sweep_find_points(const struct census *census, const struct state *state, uint32_t families)
{
	struct survey survey = { .state = state, .points = json_array() };

	for (const struct census_entry *entry = census->entries;
	     entry < census->entries + CENSUS_ENTRIES; entry++)
		if (entry->order && (entry->qpn || entry->call.name < CALL_NAMES))
			/* NOLINTNEXTLINE(bugprone-sizeof-expression): the elements are pointers */
			*array_push(survey.entries, survey.count) = entry;
	if (survey.count)
		qsort(survey.entries, survey.count, sizeof(void *), compare_order);
	for (size_t i = 0; families >> FAMILY_CALLS & 1 && i < survey.count; i++)
		if (!survey.entries[i]->qpn)
			add_calls(&survey, survey.entries[i]);
	for (size_t i = 0; families >> FAMILY_MESSAGES & 1 && i < survey.count; i++)
		if (survey.entries[i]->qpn)
			add_messages(&survey, survey.entries[i]);
	if (families >> FAMILY_CONNECTIONS & 1)
		for_each_device(device, state)
			add_connections(&survey, device);
	free(survey.entries);
	return survey.points;
}
