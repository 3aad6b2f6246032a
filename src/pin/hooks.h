/*
 * Hearing of every change to the address space. A preloaded munmap() would miss free(), and cost
 * something even while unused, so libc's own functions are patched instead.
 *
 * UCX, libfabric and Open MPI patch the same functions, and then reach the kernel by syscall(). So
 * we patch that too, and leave them any function that they have taken: we are always the last.
 */
#pragma once

/* Call before each registration, since a library that unhooks may have put libc's code back. */
void hooks_install(void);
