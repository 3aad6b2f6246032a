/* The program's descriptors that stand for the kernel's RDMA files. */
#pragma once

#include <sys/types.h>

#include "base/fd.h"

struct file;
struct process;

/* An operation that is NULL goes to the real descriptor. Each returns a negative errno value. */
struct file_ops {
	ssize_t (*write)(struct file *file, int fd, const void *buffer, size_t length);
	ssize_t (*read)(struct file *file, int fd, void *buffer, size_t length);
	int (*ioctl)(struct file *file, unsigned long request, void *argument);
	/* Before a read from the start, or a seek to it. */
	int (*refresh)(struct file *file);
	void (*release)(struct file *file);
	bool netlink; /* its socket calls must speak netlink addresses */
};

struct file {
	const struct file_ops *ops;
	uint32_t references;
	dev_t rdev;		 /* of the character device that it poses as, or 0 */
	struct process *process; /* if it holds objects; a forked child may not use those */
	dev_t device;		 /* these two identify the real descriptor */
	ino_t inode;
};

/* Allocates `size` zeroed bytes that start with a struct file. */
void *file_create(const struct file_ops *ops, size_t size, struct process *process);
/* Hands the file to the descriptor, or on failure releases it. */
int file_track(int fd, struct file *file);
/* The same for a new descriptor, which it returns, or on failure closes. */
int file_install(int fd, struct file *file);

extern struct file **file_table;

/* Cheap enough for every read() and write() that the program makes. */
static inline struct file *file_peek(int fd)
{
	struct file **table = load_acquire(&file_table);

	return likely(!table) || (unsigned int)fd >= FD_LIMIT ? NULL : load_acquire(&table[fd]);
}

/* Takes a reference, having checked that the descriptor was not closed behind our back. */
struct file *file_get(int fd);
void file_put(struct file *file);
/* Returns -EIO, with an explanation, for a file that a forked child has inherited. */
int file_check_owner(const struct file *file);

void file_duplicated(int from, int to);
void file_closed(unsigned int first, unsigned int last);
