/* What an ending run says of the fault rules: which never fired, and how to repeat a failure. */
#pragma once

#include "cli/job.h"

extern const struct job_observer replay_observer;

/* A shell command that runs the job again with the same faults, or NULL. The caller frees it. */
char *replay_command(const struct job *job);
