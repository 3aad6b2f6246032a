/*
 * What all verbs objects share: a handle, and a claim on the device's limits. Everything in this
 * folder needs process.lock, unless it says otherwise.
 */
#pragma once

#include "objects/process.h"
#include "progress/events.h"

struct object {
	enum object_kind kind;
	uint32_t handle;
	struct event_source async; /* its element is libibverbs' own pointer to the object */
	struct context *context;
	struct object *pd; /* or NULL */
	uint32_t users;	   /* objects that depend on it */
	struct claim claim;
	struct list node; /* in its context */
	/* Of a context, or of an extended QP or CQ, once verbs/ has filled it. */
	void *shell_with_verbs;
	/* These two are check/'s, or NULL, and are freed with the object. */
	struct wrapping *wrapping;
	struct watch *watch;
};

/* One opening of a device. */
struct context {
	/* Its queue of events is NULL until the program asks for the context. */
	struct object object;
	struct process *process;
	struct device *device;
	unsigned int device_index;
	struct list objects;
	uint32_t port_events_seen, fatal_count, plug_count;
	bool reported_fatal, closing;
	struct installation *verbs; /* what verbs/ keeps, to be freed with the context; or NULL */
};

/* How the checker hears of what no command shows it. */
struct onlooker {
	/* A verb is about to end, and may have made objects. */
	void (*after_verb)(struct context *context);
	/* The program has used it. This one needs no lock. */
	void (*on_feature)(enum trait feature);
	/* An XRC target is about to go, or a region to be registered anew. */
	void (*before_end)(struct object *object);
};

static inline void context_announce_feature(const struct context *context, enum trait feature)
{
	if (context->process->onlooker)
		context->process->onlooker->on_feature(feature);
}

static inline void object_announce_end(struct object *object)
{
	if (object->watch)
		object->context->process->onlooker->before_end(object);
}

/* Takes no lock. Returns NULL unless the handle is live. */
static inline struct object *object_find(const struct process *process, uint32_t handle)
{
	return likely(handle < MAX_HANDLES) ? load_acquire(&process->objects[handle]) : NULL;
}

static inline struct object_summary *object_summary(const struct object *object)
{
	return &object->context->process->client.file->objects[object->handle];
}

/* Returns NULL, and sets the error if none is set, for a handle that is no such object here. */
void *context_find(const struct context *context, uint32_t handle, enum object_kind kind,
		   int *error);
/* For what happens outside any lane. Needs no lock. */
void context_count(const struct context *context, enum counter counter, uint64_t amount);

/* The size that the program is told of, for a queue that has room for `capacity`. */
static inline uint32_t object_granted(const struct object *queue, uint32_t asked, uint32_t capacity)
{
	return queue->context->process->grants_exactly ? clamp_u64(asked, 1, capacity) : capacity;
}

/* Returns -ENOMEM if the process has no handle left. */
int object_check_handles(const struct process *process);
/* Claims resources and allocates `size` zeroed bytes that start with a struct object. */
int object_create(struct context *context, struct object *pd, struct claim claim, size_t size,
		  void **object);
/* Gives a handle to an object that is whole. */
void object_publish(struct object *object);
/* From now on the handle finds nothing. */
void object_retract(struct object *object);
void object_free(struct object *object);
/* `object` may be NULL. */
void object_use(struct object *object, int change);
void object_set_pd(struct object *object, struct object *pd);
/* To another context of the same device. */
void object_move(struct object *object, struct context *context);
/* Changes the amount of its claim's second resource. Only growing can fail. */
int object_set_amount(struct object *object, uint64_t amount);
/* Changes what the object locks. Linux holds the old and the new at once, so check all of it. */
void object_set_locked(struct object *object, uint64_t bytes);
/* Refuses with EINVAL, and names the limit, if the value is outside it. */
int object_check_limit(const struct context *context, const char *what, const char *field,
		       uint32_t value, uint32_t least, uint32_t most);
/* The same, up to a limit of the device's adapter. */
int object_check_size(const struct context *context, const char *what, const char *field,
		      uint32_t value, uint32_t least, enum trait limit);

static inline int object_require(const struct context *context, enum trait feature)
{
	return adapter_require(&context->device->adapter, feature);
}

static inline bool context_has(const struct context *context, enum trait feature_or_habit)
{
	return adapter_has(&context->device->adapter, feature_or_habit);
}

static inline uint64_t context_limit(const struct context *context, enum trait limit)
{
	return adapter_limit(&context->device->adapter, limit);
}
