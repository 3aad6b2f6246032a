/*
 * A trace in the Trace Event format, which Perfetto draws. Calls are slices of their threads. A QP
 * has a track for its posts, completions and events, and spans from each post to its completion.
 */
#pragma once

#include <stdio.h>

#include "base/trace.h"

struct timeline;

/* Times count from `origin`. The file is whole from the start, and after each flush. */
struct timeline *timeline_open(FILE *out, uint64_t origin);
/* `process` names the record's process, and `text` is what a line would say after its name. */
void timeline_add(struct timeline *timeline, const struct trace_record *record, const char *process,
		  const char *text);
void timeline_flush(struct timeline *timeline);
/* Ends the spans of requests that never completed, and flushes. */
void timeline_close(struct timeline *timeline, uint64_t now);
