/* The layer that traces, counts and fails the verbs that post, poll and arm. */
#pragma once

#include "objects/process.h"

/*
 * Adds it if calls are watched, also to what is open. Otherwise a rule on calls will add it. The
 * caller holds process.lock.
 */
void data_path_watch(struct process *process);
