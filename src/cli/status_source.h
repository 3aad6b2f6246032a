/* Where the observing commands get their facts: the running devices, or a sysfs tree. */
#pragma once

#include <getopt.h>

#include "cli/session.h"
#include "report/inventory.h"
#include "report/report.h"

struct source {
	const char *sysfs;  /* NULL for uroce's own devices */
	const char *device; /* NULL for all */
	int32_t pid;	    /* 0 for the whole device */
	uint32_t qpn;	    /* 0 for all QPs */
	struct session session;
	struct state *state; /* NULL unless joined */
};

/* Entries for a command's table of options. */
#define SOURCE_OPTIONS                                 \
	{ "sysfs", required_argument, NULL, 'S' },     \
	{                                              \
		"device", required_argument, NULL, 'D' \
	}

/* Takes one of those. Returns false for any other option. */
bool source_take_option(struct source *source, int option);

/* Returns -ESRCH if no devices are up. */
int source_join(struct source *source, struct reason *reason);
/* Joins if it must, and then stays joined, even on failure, until source_leave(). */
int source_read(struct source *source, struct report *report, struct reason *reason);
/* Sorted. Empty unless joined. */
void source_list_qps(struct source *source, struct qp_list *list);
void source_leave(struct source *source);
