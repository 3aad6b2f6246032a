/* The stacks of another process's threads, which the caller has stopped with ptrace. */
#pragma once

#include <sys/types.h>

#include "base/stack.h"

/*
 * Writes the text of base/stack.h, from the library call that the program is in. It is empty if
 * the thread cannot be read, or runs none of the program's code.
 */
void unwind_thread(pid_t process, pid_t thread, char text[STACK_TEXT_SIZE]);
/* Whether a frame's file is the C library, rdma-core or uroce, and so not the program's. */
bool unwind_is_system_file(const char *path);
