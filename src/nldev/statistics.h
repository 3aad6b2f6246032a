/* `rdma statistic`. */
#pragma once

#include "nldev/message.h"

int answer_stat_get(struct nldev_call *call);
int answer_stat_set(struct nldev_call *call);
int answer_stat_delete(struct nldev_call *call);
int answer_stat_status(struct nldev_call *call);
