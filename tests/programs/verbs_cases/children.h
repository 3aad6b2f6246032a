/* Running part of a case in a child process. */
#ifndef VERBS_CASES_CHILDREN_H
#define VERBS_CASES_CHILDREN_H

#include <sys/wait.h>

#include "rig.h"

/* The child leaves through exit(0), so exit handlers run. Returns its wait status. */
int run_in_child(void (*body)(struct rig *rig), struct rig *rig);
int wait_status(pid_t child);
/* Opens the device anew, as a child must, and proves that it works. */
struct rig rig_on_new_context(void);

#endif
