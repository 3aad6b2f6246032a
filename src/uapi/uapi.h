/* Opens the kernel's RDMA interfaces. Each returns the program's descriptor, or -errno. */
#pragma once

#include "uapi/file.h"
#include "verbs/slots.h"

int uverbs_open(unsigned int device, int flags);
/* A provider has just given its table to verbs_set_ops(). If the device is ours, we add ours. */
void uverbs_provider_is_ready(void *context, set_ops_fn *set_ops, void *const table[]);
int ucma_open(int flags);
int umad_open(unsigned int device, int flags);
/* `type` is socket()'s, with its flags. */
int netlink_open(int type);

/* Has the daemon bring the counter files up to date. */
int counter_files_refresh(void);
/* The same for a counter file that was just opened, and for later reads of it. */
int counter_file_follow(int fd);

/* These let uapi_exit() explain why libibverbs listed no device. */
void uverbs_note_discovery(void);
void uverbs_note_opening(void);
void uapi_exit(void);
/* Before the process ends without running its destructors. */
void uapi_flush(void);
void uapi_main_thread_leaves(void);
bool uapi_is_in_use(void);
