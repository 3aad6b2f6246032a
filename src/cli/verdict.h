/* `uroce run --expect` and `--report`. */
#pragma once

#include "cli/job.h"

extern const struct job_observer expect_observer, report_observer;
