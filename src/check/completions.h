/* Counts the completions that each CQ holds or is owed, for the check `cq-too-small`. */
#pragma once

#include "check/watch.h"

/* These do nothing for NULL. */
void completions_expect(struct cq_object *cq, const struct stack *posted);
void completions_settle(struct cq_object *cq, int count);
/* A shared receive may complete on the CQ of any QP of its SRQ. */
void completions_check_shared(struct srq_object *srq, const struct stack *posted);
/* The same as a QP of the SRQ becomes ready to receive. It needs process.lock. */
void completions_check_shared_locked(struct srq_object *srq);
