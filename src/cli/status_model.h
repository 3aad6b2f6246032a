/* What `uroce status` shows, as text or as JSON. */
#pragma once

#include "report/inventory.h"
#include "report/report.h"

struct status {
	const struct state *state;
	unsigned int host; /* the one to show, or NO_HOST for all */
	const char *directory;
	char sysfs[PATH_MAX];
	struct qp_list qps;
};

static inline bool status_covers(const struct status *status, unsigned int host)
{
	return status->host == NO_HOST || status->host == host;
}

static inline const char *status_port_state(const struct device *device)
{
	if (load_relaxed(&device->unplugged))
		return "REMOVED";
	return load_relaxed(&device->active) ? "ACTIVE" : "DOWN";
}

static inline const char *status_member_state(const struct member *member)
{
	return load_relaxed(&member->live) ? "up" : "down";
}

/* QPs of each type count against the one limit on QPs, and dma-buf regions likewise. */
static inline uint64_t status_limit(const struct usage *usage, enum resource resource)
{
	if (resource == RESOURCE_DMABUF_MR)
		return usage->limit[RESOURCE_MR];
	return usage->limit[resource < LIMITED_RESOURCES ? resource : RESOURCE_QP];
}

/* What a process holds on all devices together. */
static inline uint64_t status_held(const struct process_slot *process, enum resource resource)
{
	uint64_t total = 0;

	for (unsigned int device = 0; device < MAX_HOST_DEVICES; device++)
		total += load_relaxed(&process->held[device][resource]);
	return total;
}
