/* The ports' counters as sysfs and performance MADs show them. A MAD's reset applies to both. */
#pragma once

#include "daemon/host_trees.h"
#include "wire/mad.h"

struct port_stats {
	const struct state *state;
	struct host_trees *trees;
	struct port_baseline baselines[MAX_DEVICES];
};

void port_stats_init(struct port_stats *stats, const struct state *state, struct host_trees *trees);
void port_stats_reset_host(struct port_stats *stats, unsigned int host);
/* Of one host, or with NO_HOST of all that have a tree. */
int port_stats_write_files(struct port_stats *stats, unsigned int host, uint64_t now,
			   struct reason *reason);
/* Turns a performance MAD into its reply. Returns false if it needs none. */
bool port_stats_answer_mad(struct port_stats *stats, unsigned int device, uint8_t mad[MAD_SIZE],
			   bool may_reset);
