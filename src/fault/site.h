/* A number for the place that makes a call, which is the same in every run of the same binaries. */
#pragma once

#include "base/util.h"

/* `process` is from fault_name_process(). Never 0. */
uint32_t site_here(uint64_t process);
