/* What no pointer shows is learnt by calling libibverbs' own verbs on a scratch context. */
#pragma once

#include "verbs/slots.h"

/* A function of the shared libibverbs itself, or NULL. */
void *probe_find_verb(const char *name);
/* Fills in the slots that slots_learn() leaves, as far as this libibverbs has their verbs. */
void probe_slots(set_ops_fn *set_ops, size_t offset, struct slots *slots);
/*
 * libibverbs strips the optional access flags, IBV_ACCESS_RELAXED_ORDERING among them, unless a
 * private word of the device says that the kernel takes them. This finds that word and sets it.
 */
void probe_allow_optional_access(set_ops_fn *set_ops, size_t offset, const struct slots *slots,
				 struct ibv_device *device);
