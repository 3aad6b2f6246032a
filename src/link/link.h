/*
 * One lane's way in and out: shared-memory rings to the lanes of this host, UDP to other hosts,
 * and the fault and capture stage in front of both. send.h and receive.h move packets over it.
 *
 * The caller serialises all calls on a link. The fields of its parts are this folder's alone.
 */
#pragma once

#include "base/list.h"
#include "base/timers.h"
#include "control/peers.h"
#include "device/path.h"
#include "fault/match.h"
#include "link/frame_ring.h"
#include "wire/icrc.h"

#define MAX_GSO_BYTES 65488 /* what fits one UDP send */

/* How a packet travels. */
struct envelope {
	struct flow flow;
	uint32_t device; /* that receives it, if that is on this host; otherwise that sends it */
	uint32_t member;
};

/* A packet or a frame on its way in. */
struct transit {
	const struct envelope *envelope;
	uint32_t wire_size; /* once it has been counted */
	struct packet packet;
};

/* Our ring in another lane's inbox. */
struct outlet {
	struct frame_writer writer;
	struct lane_header *header;
	uint64_t route_id;   /* of a route that has the ring's current envelope, or 0 */
	bool written;	     /* since the last flush */
	bool forbids_copies; /* the kernel does not let us write to its process */
	bool has_envelope, asked;
	uint32_t generation; /* of the lane; 0 while closed */
	uint32_t asked_generation;
	uint32_t woken_at; /* the lane's attention when we last woke it */
	int wake_fd;
	int lookup_fd;		      /* while `asked` */
	struct process_file *process; /* NULL for the daemon */
	struct envelope envelope;
	struct list open;
	uint64_t asked_at, blocked_since, blocked_tail;
	uint64_t swept_head, trimmed_head;
	uint64_t retry_at; /* after a failure to open it */
};

/* Another lane's ring in our inbox. */
struct inlet {
	struct frame_reader reader;
	uint32_t lane;
	bool has_envelope;
	uint64_t envelope_id;
	struct envelope envelope;
};

/* Packets of one QP that leave in one send, to be cut apart by the kernel or the interface. */
struct gso_batch {
	uint32_t packets, bytes, segment_size;
	struct flow flow;
	int socket;
	uint32_t dest_qpn;
	uint8_t device, member;
	bool counted;
	uint64_t *qp_counters;
	struct icrc_prefix prefix; /* for the last packet's size */
	struct icrc_prefixes prefixes;
	uint8_t buffer[MAX_GSO_BYTES] CACHE_ALIGNED;
};

/* The packets of one receive, which the kernel may have joined. */
struct gro_batch {
	struct envelope envelope;
	struct flow on_wire; /* differs from the envelope's for a group's alias */
	uint32_t offset, size, segment_size;
	uint16_t ip_id;
	bool more, captured;
	struct icrc_prefix prefix;
	struct icrc_prefixes prefixes;
	uint8_t buffer[64 * KIB] CACHE_ALIGNED;
};

struct udp {
	int socket;    /* this lane's, on port 4791; negative without a wire */
	int multicast; /* an epoll set of the groups' sockets, or negative */
	bool segments; /* the kernel takes batches */
	bool groups_first;
	struct icrc_solver solver;
	struct gso_batch out;
	struct gro_batch in;
};

/* Packets that a fault holds back, and the frame that the rules are being applied to. */
struct stage {
	struct held_packet *pool;
	uint32_t pool_used, held;
	struct list free, overtakable;
	struct list ready;	  /* incoming, and due */
	struct held_packet *lent; /* to the caller, until its next call */
	struct timers timers;
	uint64_t last_release, blocked_until;

	struct transit incoming;
	uint32_t incoming_left; /* of its packets */
	uint8_t datagram[MAX_PACKET_SIZE];
};

struct link {
	struct state *state;
	uint32_t state_generation; /* the state's route_generation that the next few follow */
	uint32_t generation;	   /* a route of another one is void; never 0 */
	bool intercepting;	   /* the capture or a rule concerns this lane */
	bool takes_all;		   /* no rule or dead port can stop what arrives */
	bool by_chance;		   /* a rule on packets has a probability */
	bool shortcuts;
	uint32_t lane, faults_cleared;
	uint32_t host, first_device, device_count; /* the daemon's link has all devices */
	struct counters *counters;		   /* of those */
	uint64_t last_id;			   /* of a route or an envelope */
	struct lane_record *record;
	struct lane_header *header; /* and the inbox after it */
	const uint64_t *now;
	struct peer_source *peers;

	uint32_t sender_changes, inlet_count, next_inlet, written_count, sleeps;
	struct inlet *inlets_end; /* inlets + inlet_count, for those without the lock */
	struct list open_outlets;
	struct stage stage;
	struct udp udp;
	struct outlet *written[MAX_LANES];
	struct inlet inlets[MAX_LANES];
	struct outlet outlets[MAX_LANES];
	struct fault_history fault_history;
	struct fault_cursor gsi_faults, multicast_faults;
	struct fault_cursor qp_faults[LANE_QPS]; /* by summary slot */
};

struct link_setup {
	struct state *state;
	uint32_t lane;
	struct lane_header *header;
	int socket; /* may be negative */
	const uint64_t *now;
	struct peer_source *peers;
	bool shortcuts; /* frames of several packets, and routes that are kept */
};

/* Creates and maps a lane's file. Returns its descriptor. */
int link_create_inbox(struct lane_header **header);
/* `link` must be zeroed. It takes the header and the socket. */
void link_init(struct link *link, const struct link_setup *setup);
/* Catches up with the devices. Call when link_is_stale(), before any use. */
void link_refresh(struct link *link) COLD;
/* Until the next refresh: the rules are all for peers that none of the lane's QPs has. */
void link_stop_intercepting(struct link *link);
/* Tells senders how we hear of frames. Look at the inbox after any value but POLLING. */
void link_set_attention(struct link *link, enum attention attention);
/* Gives the descriptors that are readable when the wire has packets. Missing ones are negative. */
void link_wire_fds(const struct link *link, int fds[2]);
void link_close_socket(struct link *link);

static inline bool link_is_stale(const struct link *link)
{
	return unlikely(load_acquire(&link->state->route_generation) != link->state_generation);
}

static inline void link_make_stale(struct link *link)
{
	link->state_generation = load_relaxed(&link->state->route_generation) - 1;
}

static inline bool link_has_device(const struct link *link, unsigned int device)
{
	return device - link->first_device < link->device_count;
}

/* A QP number leads to a lane, but that lane may be on another host than the address. */
static inline bool lane_is_on_host_of(const struct state *state, uint32_t lane, unsigned int device)
{
	return lane == DAEMON_LANE || (lane < MAX_LANES && load_relaxed(&state->lanes[lane].host) ==
								   state->devices[device].host);
}

static inline uint32_t link_generation(const struct link *link)
{
	return link->generation;
}

static inline bool link_has_socket(const struct link *link)
{
	return load_relaxed(&link->udp.socket) >= 0;
}

static inline bool link_intercepting(const struct link *link)
{
	return unlikely(link->intercepting);
}

static inline uint64_t link_deadline(const struct link *link)
{
	return max_u64(timers_next(&link->stage.timers), link->stage.blocked_until);
}

/* Only for a device that the link has. */
static inline struct counters *link_counters(const struct link *link, unsigned int device)
{
	return &link->counters[device - link->first_device];
}

static inline void link_void_routes(struct link *link)
{
	link->generation = link->generation + 1 ? link->generation + 1 : 1;
}

static inline bool member_is_disabled(const struct device *device, unsigned int member)
{
	return load_relaxed(&device->members[member].disabled) && device->form != FORM_KERNEL_BOND;
}
