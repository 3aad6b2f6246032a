#include "report/to_json.h"

#include "report/json.h"

static json_t *member_json(const struct member_reading *member)
{
	json_t *object =
		json_pack("{ss ss}", "name", member->name, "state", member->up ? "up" : "down");

	for (unsigned int i = 0; i < MEMBER_CELLS; i++)
		json_object_set_new(object, member_cell_names[i], json_u64(member->cells[i]));
	return object;
}

static json_t *reading_json(const struct reading *reading, bool all)
{
	json_t *counters = json_object(), *members = json_array(), *object;

	for_each_sample(sample, reading)
		if (all || sample->value)
			json_object_set_new(counters, sample->name, json_u64(sample->value));
	for (unsigned int i = 0; i < reading->member_count; i++)
		json_array_append_new(members, member_json(&reading->members[i]));
	object = json_pack("{ss so so so}", "name", reading_device(reading), "counters", counters,
			   "members", members, "failovers", json_u64(reading->failovers));
	return json_with_host(object, reading->host);
}

json_t *report_devices_json(const struct report *report, bool all)
{
	json_t *devices = json_array();

	for_each_reading(reading, report)
		json_array_append_new(devices, reading_json(reading, all));
	return devices;
}

void report_print_json(FILE *out, const struct report *report, bool all)
{
	json_t *top = json_object();

	if (report->pid)
		json_object_set_new(top, "pid", json_integer(report->pid));
	if (report->qpn)
		json_object_set_new(top, "qpn", json_integer(report->qpn));
	json_object_set_new(top, "devices", report_devices_json(report, all));
	json_print(out, top);
}
