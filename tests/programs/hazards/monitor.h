/* A userfaultfd that hears of unmapping, as libfabric's registration cache can have. */
#ifndef HAZARDS_MONITOR_H
#define HAZARDS_MONITOR_H

#include <stddef.h>

/* The pages must be pinned: a fault on a missing one ends the program. */
void monitor_watch(void *pages, size_t length);

#endif
