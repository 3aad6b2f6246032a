/* Named counter values for each device, whatever they were read from. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "device/state.h"

#define READING_NAME_SIZE (NAME_MAX + 16)

struct sample {
	char name[NAME_MAX + 1];
	const struct counter_info *info; /* NULL if we do not know the name */
	uint64_t value;
};

struct member_reading {
	char name[IF_NAMESIZE];
	bool up;
	uint64_t cells[MEMBER_CELLS];
};

struct fired_rule {
	char text[FAULT_TEXT_SIZE];
	enum fault_kind kind;
	uint64_t value; /* as in struct fault_rule */
	uint64_t fired;
	bool cleared;
};

enum port_condition {
	PORT_UNKNOWN,
	PORT_ACTIVE,
	PORT_INACTIVE
};

/* One port at one moment. Every name in here is printable UTF-8. */
struct reading {
	char name[READING_NAME_SIZE]; /* DEVICE, or DEVICE/PORT if the device has several */
	char host[HOST_NAME_SIZE];    /* empty outside a cluster; the name then starts with HOST: */
	enum port_condition condition;
	bool is_off, is_unplugged; /* why it is inactive */
	struct sample *samples;
	size_t sample_count;
	unsigned int unreadable; /* sysfs files that held no number */
	struct member_reading members[MAX_MEMBERS];
	unsigned int member_count;
	uint64_t failovers;
	bool has_limits; /* only a whole device of uroce's has the next two */
	uint64_t limits[LIMITED_RESOURCES], refusals[LIMITED_RESOURCES];
	struct fired_rule *rules;
	unsigned int rule_count;
};

/* A zeroed report is empty. */
struct report {
	struct reading *readings;
	size_t count;
	int32_t pid;  /* if not 0, the values are this process's share */
	uint32_t qpn; /* or this QP's */
};

#define for_each_reading(reading, report)                        \
	for (const struct reading *reading = (report)->readings; \
	     reading != (report)->readings + (report)->count; reading++)
#define for_each_sample(sample, reading)                       \
	for (const struct sample *sample = (reading)->samples; \
	     sample != (reading)->samples + (reading)->sample_count; sample++)

extern const char *const member_cell_names[MEMBER_CELLS];

/* The result is valid until the next reading is added. */
struct reading *report_add(struct report *report, const char *name);
const struct reading *report_find(const struct report *report, const char *name);
/* Drops all but the named device or port. */
void report_keep(struct report *report, const char *name);
void report_free(struct report *report);

/* The name without its host. */
const char *reading_device(const struct reading *reading);
void reading_add(struct reading *reading, const char *name, uint64_t value);
const struct sample *reading_find(const struct reading *reading, const char *name);
/* Whether the reading has the same value under the counter's main name too. */
bool reading_repeats(const struct reading *reading, const struct sample *sample);
/* How much of the sample's value means trouble: none of a harmless counter's, and no flushes. */
uint64_t reading_trouble(const struct reading *reading, const struct sample *sample);
/* Packets or bytes through the port, by whatever name its driver has. False if it has none. */
bool reading_traffic(const struct reading *reading, enum member_cell cell, uint64_t *value);
