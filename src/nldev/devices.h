/* `rdma dev`, `rdma link`, `rdma system`, and the character devices that libibverbs looks up. */
#pragma once

#include "nldev/message.h"

int answer_device(struct nldev_call *call);
int answer_port(struct nldev_call *call);
int answer_system(struct nldev_call *call);
int answer_chardev(struct nldev_call *call);
