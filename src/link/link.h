/*
 * One lane's way in and out: shared-memory rings to the lanes of this host, UDP to other hosts,
 * and the fault and capture stage in front of both. The caller serialises all calls on a link.
 */
#pragma once

#include "base/list.h"
#include "base/timers.h"
#include "device/path.h"
#include "fault/match.h"
#include "link/frame_ring.h"
#include "wire/icrc.h"

#define MAX_TRAIN_BYTES 65488 /* what fits one UDP send */

struct link;

/* The descriptors that lead to another lane. */
struct peer_files {
	int lane, wake, process;
	uint32_t generation;
};

struct link_ops {
	int (*open_peer)(struct link *link, uint32_t lane, struct peer_files *files);
	void (*deliver)(struct link *link, unsigned int device, const struct packet *packet,
			const struct flow *flow);
	/* The fault cursor of one of this lane's QPs, or NULL. */
	struct fault_cursor *(*find_cursor)(struct link *link, uint32_t qpn);
};

/* Our ring in another lane's inbox. */
struct outlet {
	uint32_t generation; /* of the lane; 0 while closed */
	struct frame_writer writer;
	struct lane_header *header;
	struct process_file *process; /* NULL for the daemon */
	int wake_fd;
	struct list open, written;
	uint64_t full_since, full_tail;
	uint64_t swept_head, trimmed_head;
	uint64_t retry_at;   /* after a failure to open it */
	bool forbids_copies; /* the kernel does not let us write to its process */
};

struct inlet {
	struct frame_reader reader;
	uint32_t lane;
};

/* Packets of one QP that leave in one send, to be cut apart by the kernel or the interface. */
struct train {
	uint32_t packets, bytes, segment_size;
	struct flow flow;
	int socket;
	uint32_t dest_qpn;
	uint8_t device, member;
	bool counted;
	uint64_t *qp_counters;
	struct icrc_prefix prefix; /* for the last packet's size */
	struct icrc_prefixes prefixes;
	uint8_t buffer[MAX_TRAIN_BYTES] CACHE_ALIGNED;
};

struct udp {
	int socket;    /* this lane's, on port 4791; negative without a wire */
	int multicast; /* an epoll set of the groups' sockets, or negative */
	bool segments; /* the kernel takes trains */
	struct icrc_solver solver;
	struct icrc_prefixes prefixes; /* of what arrives */
	struct train train;
	uint8_t received[64 * KIB] CACHE_ALIGNED;
};

/* Packets that a fault holds back. */
struct stage {
	struct held_packet *pool;
	uint32_t pool_used, held;
	struct list free, overtakable;
	struct timers timers;
	uint64_t last_release, blocked_until;
};

struct link {
	const struct link_ops *ops;
	struct state *state;
	uint32_t lane;
	struct lane_record *record;
	struct lane_header *header; /* and the inbox after it */
	const uint64_t *now;

	uint32_t sender_changes, inlet_count, next_inlet;
	struct list open_outlets, written_outlets;
	struct stage stage;
	struct inlet inlets[MAX_LANES];
	struct outlet outlets[MAX_LANES];
	struct udp udp;
};

/* Who sends a frame. */
struct sender {
	uint32_t qpn;
	uint64_t *counters; /* the QP's own, or NULL */
	struct fault_cursor *cursor;
	uint64_t pause_until; /* out: a capped path has enough queued until then */
};

/* Creates and maps a lane's file. Returns its descriptor. */
int link_create_inbox(struct lane_header **header);
/* `link` must be zeroed. It takes the header and the socket, which may be negative. */
void link_init(struct link *link, const struct link_ops *ops, struct state *state, uint32_t lane,
	       struct lane_header *header, int socket, const uint64_t *now);

/* How many packets may go to this QP now as one frame. */
uint32_t link_room(struct link *link, struct path *path, uint32_t dest_qpn, uint32_t mtu);
/* Returns -EFAULT if the payload cannot be read. Any other failure is a counted loss. */
int link_send(struct link *link, struct sender *sender, struct path *path,
	      const struct packet *frame, struct gather *payload);
/* Sends what is batched, and wakes those it went to. Call before giving up the link. */
void link_flush(struct link *link);

/* These deliver a bounded batch, and return how many frames or datagrams it had. */
unsigned int link_poll_inbox(struct link *link);
unsigned int link_poll_wire(struct link *link);
/* For a socket that is not the lane's own. `drops_counted` tracks its overflows, or is NULL. */
unsigned int link_poll_socket(struct link *link, int socket, uint32_t *drops_counted);
/* Safe without serialisation. */
bool link_inbox_waiting(const struct link *link);

static inline uint64_t link_deadline(const struct link *link)
{
	return max_u64(timers_next(&link->stage.timers), link->stage.blocked_until);
}

void link_expire(struct link *link);
/* Closes outlets to the dead and gives back idle rings' pages. Returns whether to call again. */
bool link_sweep(struct link *link);

/* The outlet to a live lane, opened on first use, or NULL. */
struct outlet *link_outlet(struct link *link, uint32_t lane);
/* Waits until no other process is in the middle of a direct copy to this one. */
void link_wait_for_copies(struct link *link);
/* Counts a packet that a direct copy made unnecessary, as sent or as received. */
void link_count_implied(struct link *link, const struct path *path, const struct packet *packet,
			bool received, uint64_t *qp_counters);

/* Returns a socket that receives the group's packets for this lane; closing it leaves. */
int link_join(struct link *link, unsigned int device, const union ibv_gid *group,
	      struct reason *reason);
void link_leave(struct link *link, int *socket);

/* For `uroce capture`: hands over the records that have arrived. */
typedef void capture_fn(void *context, uint64_t time, const uint8_t *ip_packet, uint32_t size);
unsigned int link_poll_captured(struct link *link, capture_fn *record, void *context);

static inline struct counters *link_counters(const struct link *link, unsigned int device)
{
	return &link->record->counters[device];
}
