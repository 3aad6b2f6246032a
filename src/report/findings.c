#include "report/findings.h"

#include "base/text.h"
#include "report/format.h"
#include "report/json.h"
#include "report/symbols.h"

#define for_each_call(call, finding)                             \
	for (const struct finding_call *call = (finding)->calls; \
	     call < (finding)->calls + FINDING_CALLS; call++)    \
		if (call->stack[0])

static void print_call(FILE *out, const struct finding_call *call)
{
	json_t *frames = symbols_resolve(call->stack);

	fprintf(out, "  %s at:\n", call->what);
	symbols_print(out, 4, frames);
	json_decref(frames);
}

void finding_print(FILE *out, const struct finding *finding)
{
	const struct check_info *info = &check_infos[finding->check];
	char heading[128] = "", text[sizeof(finding->text)];

	text_append(heading, sizeof(heading), "uroce: finding [%s] in %s (pid %d)", info->name,
		    finding->command, finding->pid);
	if (finding->count > 1)
		text_append(heading, sizeof(heading), ", %s times",
			    format_count(finding->count).text);
	copy_string(text, sizeof(text), finding->text);
	text_make_printable(heading);
	text_make_printable(text);
	fprintf(out, "%s\n", heading);
	print_paragraph(out, 2, "%s", text);
	for_each_call(call, finding)
		print_call(out, call);
	print_paragraph(out, 2, "%s", info->on_adapters);
	print_paragraph(out, 2, "Cure: %s", info->cure);
}

unsigned int findings_print_all(FILE *out, const struct state *state)
{
	struct finding finding;
	unsigned int count = 0;

	for (uint64_t number = 0; findings_next(state, &number, &finding); count++) {
		finding_print(out, &finding);
		fputc('\n', out);
	}
	return count;
}

json_t *finding_to_json(const struct state *state, const struct finding *finding)
{
	const struct check_info *info = &check_infos[finding->check];
	bool has_device = finding->device < state->device_count;
	json_t *calls = json_array();

	for_each_call(call, finding)
		json_array_append_new(calls, json_pack("{so so}", "what", json_text(call->what),
						       "stack", symbols_resolve(call->stack)));
	return json_pack("{ss so so si so so ss ss so}", "check", info->name, "count",
			 json_u64(finding->count), "device",
			 json_text(has_device ? state->devices[finding->device].name : NULL), "pid",
			 finding->pid, "command", json_text(finding->command), "text",
			 json_text(finding->text), "on_adapters", info->on_adapters, "cure",
			 info->cure, "calls", calls);
}

void explain_check(FILE *out, enum check check)
{
	const struct check_info *info = &check_infos[check];

	fprintf(out, "%s: a check of `uroce run --check%s%s`\n", info->name,
		info->by_name_only ? "=" : "", info->by_name_only ? info->name : "");
	print_paragraph(out, 2, "%s", info->meaning);
	print_paragraph(out, 2, "%s", info->on_adapters);
	print_paragraph(out, 2, "Cure: %s", info->cure);
}
