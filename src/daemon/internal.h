/* What the daemon's files share. */
#pragma once

#include "base/fd.h"
#include "daemon/daemon.h"
#include "daemon/netif.h"
#include "link/link.h"
#include "mgmt/cm.h"
#include "nldev/nldev.h"
#include "sysfs/tree.h"

#define NO_PROCESS UINT32_MAX

struct daemon;

/* A descriptor in the event loop. */
struct watch {
	int fd;
	void (*ready)(struct daemon *daemon, struct watch *watch, uint32_t events);
};

struct client {
	struct watch watch;
	struct list node;
	pid_t pid;
	uint32_t process; /* its slot once attached, or NO_PROCESS */
	struct list channels;
	uint64_t job;		     /* that it watches, or 0 */
	struct counters *job_totals; /* by device, of the job's processes that have gone */
};

/* A live slot with no client is an orphan: an earlier daemon's process that has yet to call. */
struct attachment {
	struct client *client;
	int file_fd, wake_fd;
};

/* Port 4791: a socket for each lane, in the order that the steering program relies on. */
struct port {
	int keeper;
	uint32_t count;
	struct watch sockets[MAX_LANES + 1];
};

/* How long a bond member has to prove itself before it is used again. */
struct probation {
	uint64_t until, last_failure;
	unsigned int recent_failures;
};

#define MAX_EARLY_REQUESTS 64

struct early_request {
	uint64_t until;
	unsigned int device;
	struct flow flow;
	uint8_t mad[MAD_SIZE];
};

struct daemon {
	struct directory directory;
	struct state *state;
	int state_fd, epoll_fd, lease, start_lock, spare_fd;
	int starter; /* until we have told it that we are ready */
	uint64_t now;
	bool stopping;
	uint64_t next_tick, next_idle_check, next_bond_check, ready_by;
	uint64_t bond_packets, bond_busy_until;

	struct watch listener, lease_closed, links_changed, wake, signals;
	struct list clients;
	struct attachment processes[MAX_PROCESSES];
	int lane_files[MAX_LANES];
	struct port port;
	struct netifs netifs;
	struct probation probation[MAX_DEVICES][MAX_MEMBERS];
	struct port_baseline baselines[MAX_DEVICES];
	struct fault_cursor gsi_faults;
	uint32_t gsi_psn;
	unsigned int early_count;
	struct early_request early[MAX_EARLY_REQUESTS];

	struct sysfs sysfs;
	struct nldev nldev;
	struct link link;
	struct cm cm;
};

/* One request, while it is being served. */
struct call {
	struct daemon *daemon;
	struct client *client;
	const struct control_request *request;
	struct control_fds *received; /* a handler that keeps one leaves -1 */
	struct control_reply *reply;
	struct control_fds sent; /* lent */
};

typedef int call_handler(struct call *call);

static inline int call_take_fd(struct call *call, unsigned int index)
{
	int fd = call->received->fds[index];

	call->received->fds[index] = -1;
	return fd;
}

/* loop.c */
int watch_add(struct daemon *daemon, struct watch *watch, uint32_t events);
void watch_change(struct daemon *daemon, struct watch *watch, uint32_t events);
void watch_remove(struct daemon *daemon, struct watch *watch);
void daemon_loop(struct daemon *daemon);
void daemon_wake_all(struct daemon *daemon);
/* If nobody needs the devices, makes sure that nobody new can take them for granted. */
bool daemon_is_unused(struct daemon *daemon);
int daemon_refresh_counters(struct daemon *daemon);

/* daemon.c */
void daemon_announce(struct daemon *daemon);
/* Gives the state file storage for a part that is about to be used. */
int daemon_reserve(struct daemon *daemon, const void *part, size_t size, struct reason *reason);

/* clients.c */
int clients_listen(struct daemon *daemon);
void clients_reap(struct daemon *daemon);
void clients_close_all(struct daemon *daemon);

/* processes.c */
call_handler serve_attach, serve_add_lane, serve_open_lane;
void process_remove(struct daemon *daemon, uint32_t slot);
/* Removes the orphans that have died, and returns how many remain. */
unsigned int processes_check_orphans(struct daemon *daemon);
int lane_claim(struct daemon *daemon, uint32_t lane, uint32_t process, struct reason *reason);
/* Lends the descriptors. Returns -ENOENT for a lane that is not there. */
int lane_files(const struct daemon *daemon, uint32_t lane, struct peer_files *files);
bool lane_belongs_to(const struct call *call, uint32_t lane);

/* groups.c */
call_handler serve_join_group, serve_leave_group;
void groups_forget_lane(struct state *state, uint32_t lane);

/* interception.c */
call_handler serve_add_fault, serve_clear_faults, serve_capture;
void faults_install(struct daemon *daemon, const struct fault_rule *rule);
void capture_forget_lane(struct state *state, uint32_t lane);

/* jobs.c */
call_handler serve_watch_job, serve_read_job;
void jobs_collect(struct daemon *daemon, uint32_t process);

/* port.c */
int port_open(struct daemon *daemon, struct reason *reason);
/* Takes over the sockets that an earlier daemon left with its processes. */
void port_recover(struct daemon *daemon, int *keeper);
/* Returns the lane's socket, which the daemon stops reading. */
int port_lend(struct daemon *daemon, uint32_t lane, struct reason *reason);
void port_take_back(struct daemon *daemon, uint32_t lane);
void port_close(struct daemon *daemon);

/* setup.c */
int devices_create(struct daemon *daemon, struct reason *reason);

/* devices.c */
call_handler serve_set_link;
/* Brings GIDs, members and port states in line with the interfaces. */
void devices_update(struct daemon *daemon);
uint64_t devices_deadline(const struct daemon *daemon);
enum ibv_mtu device_mtu_for(uint32_t interface_mtu); /* 0 if none fits */

/* gids.c: returns whether the table changed. */
bool gids_update(struct device *device, const struct netifs *netifs,
		 const union ibv_gid *bond_address);

/* gsi.c */
int gsi_open(struct daemon *daemon, struct reason *reason);
/* Does all that QP1 has to do, and asks to be woken for more. */
void gsi_run(struct daemon *daemon);
uint64_t gsi_deadline(const struct daemon *daemon);
/* Turns a performance MAD into its reply. Returns false if it needs none. */
bool gsi_answer_performance(struct daemon *daemon, unsigned int device, uint8_t mad[MAD_SIZE],
			    bool local);

/* early.c: returns whether it keeps the MAD for later. */
bool early_hold(struct daemon *daemon, unsigned int device, const struct flow *flow,
		const uint8_t mad[MAD_SIZE]);
void early_release(struct daemon *daemon);
uint64_t early_deadline(const struct daemon *daemon);

/* channels.c */
call_handler serve_open_cm, serve_close_cm, serve_cm_command;
void channel_set_readable(struct cm_channel *channel, bool readable);
void channels_close_all(struct daemon *daemon, struct client *client);

/* relays.c */
call_handler serve_open_nldev, serve_open_umad;
