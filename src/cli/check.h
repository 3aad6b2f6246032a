/* `uroce run --check`: turns the checker on, and prints its findings as they come. */
#pragma once

#include "cli/job.h"

extern const struct job_observer check_observer;
