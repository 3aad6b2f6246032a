/* The checks of regions and address handles: what goes while work needs it, and stale mappings. */
#pragma once

#include "check/watch.h"
#include "objects/key.h"

/* For a process that has just attached. Returns -ENOMEM. */
int regions_init(void);
/* Follows the mappings under the regions that are registered from now on. */
void regions_follow_mappings(void);
void regions_note_new(const struct key_object *region);
void regions_note_use(const struct object *queue, const struct ibv_sge *sges, uint32_t count,
		      const struct stack *posted, bool receives);
/* A completion with IBV_WC_LOC_PROT_ERR has been polled. It needs the watch's lock. */
void regions_note_failure(struct qp_watch *watch, const struct cq_object *cq, uint64_t wr_id);

/* These need process.lock, and come before the destruction. */
void regions_check_deregistration(const struct key_object *region);
void regions_check_address_handle(const struct object *ah);
