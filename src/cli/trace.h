/* `uroce run --trace`: turns the journal of base/trace.h into lines, or into a timeline. */
#pragma once

#include "cli/job.h"

extern const struct job_observer trace_observer;
