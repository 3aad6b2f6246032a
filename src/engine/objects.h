/*
 * The verbs objects of a process. Everything here needs process.lock, unless it says otherwise.
 */
#pragma once

#include "base/timers.h"
#include "engine/arena.h"
#include "engine/events.h"
#include "engine/process.h"
#include "transport/transport.h"

struct context;

struct object {
	enum object_kind kind;
	uint32_t handle;
	struct context *context;
	struct object *pd;    /* or NULL */
	uint64_t user_handle; /* libibverbs' own pointer to it */
	uint32_t users;	      /* objects that depend on it */
	uint32_t async_events_reported;
	struct claim claim;
	struct list node; /* in its context */
};

struct context {
	struct object object;
	struct process *process;
	struct device *device;
	unsigned int device_index;
	struct list objects;
	struct arena arena;
	struct event_queue *async_events; /* NULL until the program asks for the context */
	uint32_t port_events_seen, fatal_count;
	bool reported_fatal;
};

/* A memory region or a window. */
struct key_object {
	struct object object;
	struct key_entry *entry;
};

struct ah_object {
	struct object object;
	struct path path;
};

struct cq_object {
	struct object object;
	struct cq cq;
	struct extent extent;
	struct lane *home;	     /* of its first QP */
	uint32_t lanes;		     /* that polling it drives, a bit for each of the process's */
	bool armed;		     /* and counted as such in its home */
	uint32_t polls, poll_cursor; /* for the provider hooks */
	struct event_queue *channel;
	struct event event;
	uint32_t events_reported;
};

struct srq_object {
	struct object object;
	struct receive_queue queue;
	struct extent extent;
	struct lane *home;
};

struct qp_object {
	struct object object;
	struct lane *lane;
	struct qp_summary *summary;
	struct list requesting, responding;
	struct timer timer;
	uint64_t ring_position; /* after its last request, in the ring to a peer on this host */
	bool postponed;		/* it waits in its line, and will find new requests by itself */
	uint32_t batch_start;	/* the send queue index of the first such request */
	bool ack_implied;	/* by a direct copy */
	uint32_t direct_epoch, direct_psn; /* the peer's, after the last direct copy */
	uint32_t streak, streak_msn;	   /* WRITEs in a row, since the peer's last message */
	uint64_t streak_time;
	struct qp qp;

	struct receive_queue own_receives;
	struct extent send_extent, receive_extent;
	struct cq_object *send_cq, *receive_cq;
	struct srq_object *srq;
	uint32_t groups; /* multicast groups that it is attached to */
	struct fault_cursor *faults;
};

/* Takes no lock. Returns NULL unless the handle is live and of that kind. */
static inline void *object_find(const struct process *process, uint32_t handle,
				enum object_kind kind)
{
	struct object *object =
		handle < MAX_HANDLES ? load_acquire(&process->objects[handle]) : NULL;

	return object && object->kind == kind ? object : NULL;
}

static inline struct object_summary *object_summary(const struct object *object)
{
	return &object->context->process->file->objects[object->handle];
}

/* Claims resources and allocates `size` zeroed bytes that start with a struct object. */
int object_create(struct context *context, struct object *pd, struct claim claim, size_t size,
		  void **object);
/* Gives a handle to an object that is whole. */
void object_publish(struct object *object);
/* From now on the handle finds nothing, but a lane that found it before may still hold it. */
void object_retract(struct object *object);
void object_free(struct object *object);
void object_use(struct object *object, int change);
void object_raise(struct object *object, enum ibv_event_type type); /* needs no lock */

/* context.c: these two take the lock themselves. */
int context_create(unsigned int device, struct context **context);
void context_destroy(struct context *context);
/* Whether a fatal error or `uroce down` has ended it. Needs no lock. */
bool context_is_dead(const struct context *context);
/* Raises the events that the device has had since the last call. */
void context_catch_up(struct context *context);

/* What destroying an object tells libibverbs, which waits until as many are acknowledged. */
struct events_reported {
	uint32_t completion, async;
};

/* Returns -EBUSY while other objects depend on it. */
int object_destroy(struct object *object, struct events_reported *reported);

/* memory.c */
struct region_request {
	uint64_t address, length, iova;
	uint32_t access;
};

int pd_create(struct context *context, struct object **pd);
int mr_create(struct object *pd, const struct region_request *request, struct key_object **mr);
int mw_create(struct object *pd, enum ibv_mw_type type, struct key_object **mw);
int key_release(struct key_object *object);

/* address.c. `qpn_label` stands in for a flow label of zero. */
int path_open(struct context *context, const struct ibv_ah_attr *attr, uint32_t qpn_label,
	      struct path *path);
void path_close(struct path *path);
int ah_create(struct object *pd, const struct ibv_ah_attr *attr, struct ah_object **ah);
void ah_release(struct ah_object *ah);

/* queues.c */
int cq_create(struct context *context, uint32_t entries, struct event_queue *channel,
	      uint64_t user_handle, struct cq_object **cq);
int cq_resize(struct cq_object *cq, uint32_t entries);
void cq_release(struct cq_object *cq);
int srq_create(struct object *pd, const struct ibv_srq_attr *attr, uint64_t user_handle,
	       struct srq_object **srq);
int srq_modify(struct srq_object *srq, const struct ibv_srq_attr *attr, int mask);
void srq_query(struct srq_object *srq, struct ibv_srq_attr *attr);
int receive_queue_create(struct object *pd, uint32_t entries, uint32_t max_sge,
			 struct receive_queue *queue, struct extent *extent);

/* qp.c */
struct qp_request {
	struct object *pd;
	struct cq_object *send_cq, *receive_cq;
	struct srq_object *srq;
	struct ibv_qp_cap cap;
	enum ibv_qp_type type;
	bool signals_all;
	uint64_t user_handle;
};

int qp_object_create(const struct qp_request *request, struct qp_object **qp);
int qp_object_modify(struct qp_object *qp, const struct ibv_qp_attr *attr, int mask);
void qp_object_query(struct qp_object *qp, struct ibv_qp_attr *attr);
void qp_object_release(struct qp_object *qp);

/* multicast.c */
int multicast_attach(struct qp_object *qp, const union ibv_gid *gid);
int multicast_detach(struct qp_object *qp, const union ibv_gid *gid);
void multicast_detach_all(struct qp_object *qp);
