/* From libibverbs' shell of an object to ours. */
#pragma once

#include "objects/object.h"

/* Takes no lock. Returns NULL in a forked child, for an object that it inherited. */
static inline void *verbs_lookup(const void *shell, uint32_t handle)
{
	struct process *process = load_relaxed(&current_process);
	struct object *object;

	if (unlikely(!process))
		return NULL;
	object = object_find(process,
			     handle % MAX_HANDLES); /* a wrong handle fails the test below */
	return likely(object && object->async.element == (uintptr_t)shell) ? object : NULL;
}

/* Says why the lookup failed, and returns the error for a verb: a positive errno value. */
int verbs_refuse_inherited(void) COLD;
/* The same for a verb that posts to a QP, which also fails to find an XRC target. */
int verbs_refuse_qp(const struct ibv_qp *shell) COLD;

/* Notes that a shell has got our functions, so that a layer can stand in front of them. */
void verbs_announce(struct object *object, void *shell);
/* The listener hears of each such object from now on. */
void verbs_listen(void (*listener)(struct object *object));
