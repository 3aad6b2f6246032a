/* Opens the kernel's RDMA interfaces. Each returns the program's descriptor, or -errno. */
#pragma once

#include "uapi/file.h"

int uverbs_open(unsigned int device, int flags);
/* A doorbell is a POST_SEND with no requests. Returns false if this write is anything else. */
bool uverbs_try_doorbell(struct file *file, const void *buffer, size_t length, ssize_t *result);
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
