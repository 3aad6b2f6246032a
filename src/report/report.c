#include "report/report.h"

#include <stdlib.h>

#include "base/text.h"
#include "report/array.h"
#include "report/catalog.h"

const char *const member_cell_names[MEMBER_CELLS] = { "tx_pkts", "tx_bytes", "rx_pkts",
						      "rx_bytes" };

struct reading *report_add(struct report *report, const char *name)
{
	struct reading *reading = array_push(report->readings, report->count);

	copy_string(reading->name, sizeof(reading->name), name);
	text_make_printable(reading->name);
	return reading;
}

const struct reading *report_find(const struct report *report, const char *name)
{
	for_each_reading(reading, report)
		if (!strcmp(reading->name, name))
			return reading;
	return NULL;
}

static void reading_free(const struct reading *reading)
{
	free(reading->samples);
	free(reading->rules);
}

const char *reading_device(const struct reading *reading)
{
	return reading->host[0] ? reading->name + strlen(reading->host) + 1 : reading->name;
}

static bool starts_with_device(const char *text, const char *name)
{
	size_t length = strlen(name);

	return !strncasecmp(text, name, length) && (!text[length] || text[length] == '/');
}

void report_keep(struct report *report, const char *name)
{
	size_t kept = 0;

	for_each_reading(reading, report) {
		if (starts_with_device(reading->name, name) ||
		    starts_with_device(reading_device(reading), name))
			report->readings[kept++] = *reading;
		else
			reading_free(reading);
	}
	report->count = kept;
}

void report_free(struct report *report)
{
	for_each_reading(reading, report)
		reading_free(reading);
	free(report->readings);
	*report = (struct report){ 0 };
}

void reading_add(struct reading *reading, const char *name, uint64_t value)
{
	struct sample sample = { .info = catalog_find(name), .value = value };

	copy_string(sample.name, sizeof(sample.name), name);
	text_make_printable(sample.name);
	/* JSON keys and metrics must be unique, but two sysfs directories can share a name. */
	if (!reading_find(reading, sample.name))
		*array_push(reading->samples, reading->sample_count) = sample;
}

const struct sample *reading_find(const struct reading *reading, const char *name)
{
	for_each_sample(sample, reading)
		if (!strcmp(sample->name, name))
			return sample;
	return NULL;
}

bool reading_repeats(const struct reading *reading, const struct sample *sample)
{
	const struct sample *main_name;

	if (!sample->info)
		return false;
	main_name = reading_find(reading, sample->info->name);
	return main_name && main_name != sample && main_name->value == sample->value;
}

/* The counter of the flushes that `info` includes, or NULL. */
static const struct counter_info *included_flushes(const struct counter_info *info)
{
	if (info == counter_info(COUNTER_REQ_CQE_ERROR))
		return counter_info(COUNTER_REQ_CQE_FLUSH_ERROR);
	if (info == counter_info(COUNTER_RESP_CQE_ERROR))
		return counter_info(COUNTER_RESP_CQE_FLUSH_ERROR);
	return NULL;
}

uint64_t reading_trouble(const struct reading *reading, const struct sample *sample)
{
	const struct counter_info *flush_info = included_flushes(sample->info);
	const struct sample *flushes = flush_info ? reading_find(reading, flush_info->name) : NULL;

	if (!catalog_is_trouble(sample->name, sample->info))
		return 0;
	return sample->value - (flushes ? min_u64(flushes->value, sample->value) : 0);
}

bool reading_traffic(const struct reading *reading, enum member_cell cell, uint64_t *value)
{
	static const char *const standard_names[MEMBER_CELLS] = {
		"port_xmit_packets", "port_xmit_data", "port_rcv_packets", "port_rcv_data"
	};
	const struct counter_info *own = counter_find(member_cell_names[cell]);
	const struct sample *standard = reading_find(reading, standard_names[cell]);

	for_each_sample(sample, reading) {
		if (sample->info == own) {
			*value = sample->value;
			return true;
		}
	}
	if (standard)
		*value = standard->value * catalog_scale(standard->info);
	return standard;
}
