/* Keeps port states, GIDs and bond members in line with the interfaces and with `uroce link`. */
#pragma once

#include "daemon/host_trees.h"
#include "daemon/loop.h"
#include "daemon/members.h"
#include "daemon/netif.h"
#include "daemon/processes.h"

struct devices {
	struct loop *loop;
	struct state *state;
	struct netifs *netifs;
	const struct processes *processes;
	struct host_trees *trees;
	struct cm *cm;
	struct watch netifs_changed;
	struct member_history members[MAX_DEVICES];
	uint32_t announced_maps[MAX_DEVICES]; /* the generation for which processes were woken */
	/* For a bond of interfaces that has QPs. */
	uint64_t next_traffic_check, next_carrier_poll;
	uint64_t packets_sent, busy_until;
};

/* Brings the devices up to date, and follows the interfaces from then on. */
int devices_start(struct devices *devices, struct loop *loop, struct state *state,
		  struct netifs *netifs, const struct processes *processes,
		  struct host_trees *trees, struct cm *cm);
/* Does what is due, and returns when more will be. */
uint64_t devices_run(struct devices *devices);
int devices_serve_set_link(struct devices *devices, struct call *call);
/* rdma_cm reports the removal and disconnects its peers; then each context gets DEVICE_FATAL. */
void devices_unplug(struct devices *devices, unsigned int index);
/* Silences the devices of a host that is now off, or starts afresh those of one that is on. */
void devices_follow_power(struct devices *devices, unsigned int host);
/* Carries out the gid-move rules that have yet to fire. */
void devices_apply_rules(struct devices *devices);
/* See struct cm_ops. */
void devices_adopt_address(struct devices *devices, const union ibv_gid *address);
