/* Keeps port states, GIDs and bond members in line with the interfaces and with `uroce link`. */
#pragma once

#include "daemon/loop.h"
#include "daemon/members.h"
#include "daemon/netif.h"
#include "daemon/processes.h"
#include "sysfs/tree.h"

struct devices {
	struct loop *loop;
	struct state *state;
	struct netifs *netifs;
	const struct processes *processes;
	struct sysfs *sysfs; /* NULL until the tree exists */
	struct watch netifs_changed;
	struct member_history members[MAX_DEVICES];
	uint32_t announced_maps[MAX_DEVICES]; /* the generation for which processes were woken */
	/* For a bond of interfaces that has QPs. */
	uint64_t next_traffic_check, next_carrier_poll;
	uint64_t packets_sent, busy_until;
};

/* Brings the devices up to date, and follows the interfaces from then on. */
int devices_start(struct devices *devices, struct loop *loop, struct state *state,
		  struct netifs *netifs, const struct processes *processes);
/* From now on, changes are written to the tree. */
void devices_set_sysfs(struct devices *devices, struct sysfs *sysfs);
/* Does what is due, and returns when more will be. */
uint64_t devices_run(struct devices *devices);
int devices_serve_set_link(struct devices *devices, struct call *call);
