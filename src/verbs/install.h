/*
 * Puts our functions in the place of the rxe provider's. The provider goes on allocating the
 * objects' shells and carrying the control commands, except for those in stand_ins.h. These need
 * the process's lock.
 */
#pragma once

#include "objects/qp.h"
#include "verbs/slots.h"

/* While the device opens, after the provider has given `table` to verbs_set_ops(). */
void verbs_install(struct context *context, struct ibv_context *shell, void *start,
		   set_ops_fn *set_ops, void *const table[]);

/*
 * A statically linked libibverbs opens the device unseen. So the first command that shows us a
 * shell installs the plain verbs instead, and an extended CQ gets its functions with its first QP.
 * `fd` is the descriptor that the command was written to.
 */
void verbs_install_late(struct object *object, int fd);
