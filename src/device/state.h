/* The state file: what the daemon and every process of one state directory share. */
#pragma once

#include "device/counters.h"
#include "device/findings.h"
#include "device/settings.h"

#define STATE_MAGIC 0x65636f7275ULL /* "uroce" */
/* Raise this with any change to shared memory or to control messages. */
#define STATE_VERSION 3
#define COMMAND_SIZE 16
#define QP_ERROR_HISTORY 8
#define LOOKALIKE_GROUPS 1024
#define LANE_WORDS ((MAX_LANES + 63) / 64)

/* Plain devices are host 0's. A cluster's hosts have their names in the settings. */
struct host {
	uint8_t first_device; /* its devices follow each other */
	bool off;
	uint64_t boot_id;     /* marks its programs; 0 while it is off, and outside a cluster */
	uint64_t unreachable; /* a bit for each host that a partition keeps its packets from */
};

/* A process and its lanes are on one host, and keep their arrays by device_number(). */
struct process_slot {
	bool live;
	uint8_t host; /* NO_HOST for a cluster's capture */
	int32_t pid;  /* as the daemon sees it */
	char command[COMMAND_SIZE];
	uint64_t job;				    /* see device/job.h */
	uint64_t held[MAX_HOST_DEVICES][RESOURCES]; /* by the process while it lives */
};

struct lane_slot {
	uint32_t generation; /* differs for each owner; 0 while there is none */
	uint32_t process;
	uint8_t host; /* of its last owner, whose counts its record holds */
};

/* Why a QP failed, for `uroce explain`. */
struct qp_error {
	uint64_t time; /* real time; 0 while unused or being written */
	uint64_t job;
	int32_t pid;
	char command[COMMAND_SIZE];
	uint32_t device, qpn, peer_qpn;
	uint32_t counter; /* its advice is shown if `advice` is empty */
	union ibv_gid peer;
	char cause[256];  /* a clause, with no full stop */
	char advice[200]; /* whole sentences; may be empty */
};

/* Written by a lane's owner. The next owner counts on, so nothing is lost when a process dies. */
struct lane_record {
	struct counters counters[MAX_HOST_DEVICES];
	struct counters inherited[MAX_HOST_DEVICES]; /* the values when this owner began */
	uint32_t next_qp_index;			     /* so that QP numbers are slow to come back */
	uint32_t socket_drops; /* overflows of the lane's socket, counted so far */
	uint32_t error_count;
	struct qp_error errors[QP_ERROR_HISTORY];
};

struct multicast_group {
	union ibv_gid gid; /* zero while unused */
	uint32_t device;
	uint64_t lanes[LANE_WORDS];
	uint8_t attached[MAX_LANES]; /* QPs of each lane */
};

struct capture {
	uint32_t lane;
	uint32_t devices;  /* a bit for each number; 0 while nobody captures */
	uint64_t hosts;	   /* a bit for each; 0 is all */
	uint64_t left_out; /* any process adds */
};

struct state {
	uint64_t magic;
	uint32_t version;
	int32_t daemon_pid;
	bool persistent;   /* by `uroce up` */
	bool removed;	   /* by `uroce down`, under running programs */
	bool intercepting; /* there are fault rules or a capture: packets go one by one */
	uint32_t device_count;
	uint32_t route_generation;			  /* see state_withdraw_routes() */
	uint32_t gid_generation;			  /* rises when any GID table changes */
	uint32_t lanes_used, processes_used, groups_used; /* no slot from here on was ever used */
	uint32_t last_generation, last_fault_id;
	uint64_t findings_made;	 /* any process adds */
	uint32_t faults_cleared; /* rises when rules end, and with them their effects */
	uint32_t next_fault_slot;
	uint32_t jobs_started;
	uint64_t former_firings; /* of rules whose slots have been taken again */

	struct lane_slot lanes[MAX_LANES];
	struct host hosts[MAX_HOSTS];
	struct fault_rule faults[MAX_FAULT_RULES];
	struct capture capture;
	struct settings settings;
	uint32_t lookalikes[LOOKALIKE_GROUPS]; /* processes so far; see fault/stream.c */

	/* The file has storage for these only as far as they are used. */
	struct device devices[MAX_DEVICES];
	struct counters daemon_counters[MAX_DEVICES]; /* in place of its lane's record */
	struct counters shared_counters[MAX_DEVICES]; /* any process adds, with fetch_add() */
	struct multicast_group groups[MAX_MULTICAST_GROUPS];
	struct finding_table findings;
	struct process_slot processes[MAX_PROCESSES];
	struct lane_record records[MAX_LANES];
};

#define for_each_device(device, state)                                   \
	for (__typeof__(&(state)->devices[0]) device = (state)->devices; \
	     device < (state)->devices + (state)->device_count; device++)

static inline unsigned int device_index(const struct state *state, const struct device *device)
{
	return device - state->devices;
}

static inline bool state_is_cluster(const struct state *state)
{
	return state->settings.hosts.count;
}

/* The bounds of a host's device indexes. NO_HOST has all devices. */
static inline unsigned int host_first_device(const struct state *state, unsigned int host)
{
	return host < MAX_HOSTS ? state->hosts[host].first_device : 0;
}

static inline unsigned int host_end_device(const struct state *state, unsigned int host)
{
	return host + 1 < state->settings.hosts.count ? state->hosts[host + 1].first_device
						      : state->device_count;
}

#define for_each_host_device(device, state, host)                       \
	for (__typeof__(&(state)->devices[0]) device =                  \
		     (state)->devices + host_first_device(state, host); \
	     device < (state)->devices + host_end_device(state, host); device++)

/* A device's place on its host: 0 for uroce0. */
static inline unsigned int device_number(const struct state *state, unsigned int index)
{
	return index - host_first_device(state, state->devices[index].host);
}

/* As in Linux, a device that comes back has a new one, which is how libibverbs notices. */
static inline uint32_t device_netlink_index(const struct state *state, unsigned int index)
{
	return device_number(state, index) + state->devices[index].plug_count * MAX_HOST_DEVICES;
}

/* Whether no partition stops packets from the first device to the second. */
static inline bool device_reaches(const struct state *state, unsigned int from, unsigned int to)
{
	return !(load_relaxed(&state->hosts[state->devices[from].host].unreachable) &
		 HOST_BIT(state->devices[to].host));
}

/* Empty for NO_HOST, and outside a cluster. */
static inline const char *state_host_name(const struct state *state, unsigned int host)
{
	return host < state->settings.hosts.count ? state->settings.hosts.entries[host].name : "";
}

/*
 * Senders keep what they have decided about a destination. The daemon calls this after any change
 * that such a decision rests on: addresses, ports, a bond's map, lanes, rules, partitions and the
 * capture.
 */
static inline void state_withdraw_routes(struct state *state)
{
	fetch_add(&state->route_generation, 1);
}

/* Maps the state file, and checks its version. */
int state_map(int fd, struct state **state, struct reason *reason);
void state_unmap(struct state *state);

/* Returns the device that owns the address, preferring `near`, or -ENOENT. */
int state_find_owner(const struct state *state, unsigned int near, const union ibv_gid *gid);
/* Returns the index of the device with that label, or -ENODEV. */
int state_find_device(const struct state *state, const char *label);
/* Returns the index of the host's device with that number, or -ENOENT if none is plugged in. */
int state_find_host_device(const struct state *state, unsigned int host, unsigned int number);
/* Returns the host of that name. An empty name gives NO_HOST in a cluster, and otherwise 0. */
int state_choose_host(const struct state *state, const char *name, struct reason *reason);
/* Takes HOST: off the front of a label, and returns that host; or `otherwise` if it has none. */
int state_split_label(const struct state *state, const char **label, unsigned int otherwise,
		      struct reason *reason);
/* Refuses NO_HOST, and a host that is off. */
int state_check_host_runs(const struct state *state, unsigned int host, struct reason *reason);
struct multicast_group *state_find_group(struct state *state, unsigned int device,
					 const union ibv_gid *gid);

/* A device's counters and gauges at one moment. */
struct snapshot {
	struct counters counters;
	uint64_t current[RESOURCES], high_water[RESOURCES];
};

void state_snapshot(const struct state *state, unsigned int device, struct snapshot *snapshot);
/* Adds what a process has counted since it attached, and what it holds. */
void state_add_process(const struct state *state, unsigned int device, unsigned int process,
		       struct snapshot *snapshot);
/* For counts that belong in no lane of the device's host. Any process may call it. */
void state_add_counters(struct state *state, unsigned int device, const struct counters *counters);
/* Zeroes the counters and the failures of a host that has no process. */
void state_reset_host(struct state *state, unsigned int host);
uint64_t snapshot_value(const struct snapshot *snapshot, const struct counter_info *info);
