/* One device, as every process sees it. Only the daemon writes here, unless a field says so. */
#pragma once

#include <net/if.h>

#include "device/adapter.h"
#include "device/connection_fault.h"
#include "device/host_list.h"
#include "wire/flow.h"

#define DEVICE_NAME_SIZE 16
#define DEVICE_LABEL_SIZE (HOST_NAME_SIZE + DEVICE_NAME_SIZE)
#define PORT_EVENT_HISTORY 64
#define MEMBER_RATE 100 /* Gbit/s: nominal, since software has no line rate */

enum device_form {
	FORM_LOCAL,	  /* no wire; its members, if any, are simulated */
	FORM_NETDEV,	  /* on one interface */
	FORM_KERNEL_BOND, /* on one interface, which picks among its own members */
	FORM_BOND,	  /* over several interfaces, among which we pick */
};

struct gid_entry {
	union ibv_gid gid; /* zero while unused */
	uint32_t ifindex;
	char netdev[IF_NAMESIZE];
	bool adopted; /* a loopback address that a program has used, and no interface lists */
};

struct member {
	char name[IF_NAMESIZE];
	uint32_t ifindex; /* 0 if simulated */
	bool carrier;
	bool disabled;	     /* by `uroce link` */
	bool standby;	     /* a kernel bond keeps it in reserve */
	bool live;	     /* up, and for long enough to be trusted */
	uint64_t deaf_until; /* a disabled interface loses what arrives before this time */
};

struct device {
	char name[DEVICE_NAME_SIZE];
	char label[DEVICE_LABEL_SIZE]; /* for the command line: HOST:NAME in a cluster, else NAME */
	uint8_t host;
	enum device_form form;
	uint32_t ifindex; /* of the interface, or of the one that holds a bond's address */
	char netdev[IF_NAMESIZE];
	__be64 guid;
	enum ibv_mtu mtu;
	bool active;
	bool disabled, unplugged; /* by `uroce link` */
	uint32_t plug_count;	  /* how often it has been plugged in again */

	uint32_t gids_used;   /* no entry from here on is in use */
	uint32_t primary_gid; /* the index of its best address: 0, until a fault moves that */
	struct gid_entry gids[GID_TABLE_SIZE];

	uint32_t member_count; /* 0 unless bonded */
	struct member members[MAX_MEMBERS];
	/* A QP's configured member picks a row; its turn picks the active member in that row. */
	uint8_t member_map[MAX_MEMBERS][MAX_MEMBERS];
	uint32_t live_members;	 /* those in the map */
	uint32_t map_generation; /* rises when packets in flight may have been lost with a member */
	bool broadcasts;	 /* a kernel bond that sends every packet on every member */
	uint32_t rotation;	 /* any process takes the next */

	uint32_t port_event_count;
	uint8_t port_events[PORT_EVENT_HISTORY]; /* enum ibv_event_type, by count */
	uint32_t fatal_count;			 /* any process raises it */
	uint32_t auto_counter_mask;		 /* enum rdma_nl_counter_mask */
	uint32_t
		connection_steps[CONNECTION_STEPS]; /* how often each was taken here, for a sweep */

	struct adapter adapter; /* with --limit applied; it never changes */
	struct usage usage CACHE_ALIGNED;
};

/* A port's rate as InfiniBand spells it. */
struct port_rate {
	uint8_t width, speed; /* as in ibv_port_attr */
	unsigned int lanes, gigabits;
	const char *speed_name;
};

static inline bool device_on_wire(const struct device *device)
{
	return device->form != FORM_LOCAL;
}

static inline enum ibv_port_state device_port_state(const struct device *device)
{
	return load_relaxed(&device->active) ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
}

enum {
	PHYS_STATE_DISABLED = 3,
	PHYS_STATE_LINK_UP = 5
};

static inline uint8_t device_phys_state(const struct device *device)
{
	return load_relaxed(&device->active) ? PHYS_STATE_LINK_UP : PHYS_STATE_DISABLED;
}

/* Returns the index, or -ENOENT. */
int device_find_gid(const struct device *device, const union ibv_gid *gid);
/* Whether packets that arrive by this interface are the device's, and by which member. */
int device_find_ingress(const struct device *device, uint32_t ifindex);
struct port_rate device_rate(const struct device *device);
