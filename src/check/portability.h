/* The check `portability`: what is beyond the limits or the features of some real adapter. */
#pragma once

#include "check/watch.h"

struct send_wqe;

void portability_init(void);
void portability_check_object(struct object *object, const struct stack *made);
void portability_check_verb(enum trait feature);
void portability_check_attributes(struct qp_object *qp, int mask);
void portability_check_request(const struct qp_object *qp, const struct send_wqe *wqe,
			       const struct stack *posted);
