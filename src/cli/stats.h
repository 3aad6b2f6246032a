/* `uroce run --stats`. */
#pragma once

#include "cli/job.h"

extern const struct job_observer stats_observer;
