/* What `uroce top` remembers between readings. */
#pragma once

#include "cli/status_source.h"

#define TOP_HISTORY 256 /* points of a sparkline */

struct top_port {
	bool counts_bytes;
	/* A second's worth, by enum member_cell. */
	double rates[MEMBER_CELLS], member_rates[MAX_MEMBERS][MEMBER_CELLS];
	double sent[TOP_HISTORY], received[TOP_HISTORY]; /* the newest first */
	unsigned int points;
};

struct top_qp {
	const struct qp_row *row;
	double sent, received; /* bytes a second */
	bool failed;	       /* a disconnected QP is in ERR too, but has not failed */
};

/* What the QPs of one host send to another. */
struct top_flow {
	uint8_t from_host, to_host;
	char from[HOST_NAME_SIZE], to[HOST_NAME_SIZE];
	bool is_cut;
	unsigned int qps;
	double sent; /* bytes a second */
};

/* An error counter that is not zero. */
struct top_alarm {
	const struct reading *reading;
	const struct sample *sample;
	double rate;
	uint64_t rose_at; /* real time; 0 if it has not risen while we watched */
};

struct top {
	struct source source;
	uint64_t interval, read_at;
	struct report report;
	struct reason reason;	/* why the report is empty */
	struct top_port *ports; /* one for each reading */
	struct qp_list qps;
	struct top_qp *busiest; /* the busiest first */
	size_t busiest_count;
	bool is_cluster;
	struct top_flow *flows; /* the busiest first */
	size_t flow_count;
	struct top_alarm *alarms; /* the last to rise first */
	size_t alarm_count;
	struct qp_error failure; /* the latest, if its time is not 0 */
};

/* Takes a new reading. On failure, the model is empty. */
int top_update(struct top *top);
void top_free(struct top *top);
