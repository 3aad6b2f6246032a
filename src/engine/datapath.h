/* The calls that a program makes for each message. None needs process.lock. */
#pragma once

#include "engine/objects.h"

int datapath_doorbell(struct qp_object *qp);
void datapath_receives_posted(struct qp_object *qp);
/* Before the program looks at a CQ: does the work that could fill it. Returns whether to look. */
bool datapath_poll(struct cq_object *cq);
/* After a look that found completions. */
void datapath_polled(struct cq_object *cq);
void datapath_arm(struct cq_object *cq, bool solicited_only);
/* Before the program waits for an event. */
void datapath_about_to_block(struct process *process);
