/* `rdma resource`. */
#pragma once

#include "nldev/message.h"

int answer_summary(struct nldev_call *call);
int answer_qps(struct nldev_call *call);
int answer_cm_ids(struct nldev_call *call);
int answer_objects(struct nldev_call *call);
