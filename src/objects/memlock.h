/* --limit memlock: what Linux would count against the process's `ulimit -l`. */
#pragma once

#include "objects/process.h"

/* Each of these is whole pages. A queue's size is an estimate, since providers differ. */
uint64_t memlock_of_region(uint64_t address, uint64_t length);
uint64_t memlock_of_cq(uint32_t entries);
uint64_t memlock_of_send_queue(const struct ibv_qp_cap *cap);
uint64_t memlock_of_receive_queue(uint32_t depth, uint32_t max_sge);

/* Returns -ENOMEM, or -EPERM for a limit of 0, unless the process may lock `bytes` more. */
int memlock_check(const struct process *process, const struct device *device,
		  enum resource resource, uint64_t bytes);
