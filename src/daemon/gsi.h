/* The services on QP1: the connection manager and the performance agent. */
#pragma once

#include "daemon/devices.h"
#include "daemon/early.h"
#include "daemon/port_stats.h"
#include "daemon/qp1_link.h"

struct gsi {
	struct state *state;
	struct qp1_link *link;
	struct netifs *netifs;
	struct port_stats *stats;
	struct devices *devices;
	uint64_t now;
	device_set to_unplug; /* by rules, once the connection manager has returned */
	struct early_requests early;
	struct cm cm;
};

/* `gsi` must be zeroed. */
void gsi_init(struct gsi *gsi, struct state *state, struct qp1_link *link, struct netifs *netifs,
	      struct port_stats *stats, struct devices *devices);
/* The loop calls this whenever it reads the clock. */
void gsi_set_time(struct gsi *gsi, uint64_t now);
/* Does what is due. The loop calls this after every event. */
void gsi_run(struct gsi *gsi);
uint64_t gsi_deadline(const struct gsi *gsi);

static inline struct cm *gsi_cm(struct gsi *gsi)
{
	return &gsi->cm;
}
