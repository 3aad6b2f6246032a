/* XRC domains. Several openings of one file, also by several contexts, lead to one domain. */
#pragma once

#include <sys/types.h>

#include "objects/object.h"

struct lane;

struct xrc_domain {
	struct list node; /* in the process, if it has a file */
	unsigned int device;
	dev_t file_device;
	ino_t inode;
	int file; /* keeps the inode's number from being reused; or -1 */
	uint32_t openings;

	struct list srqs, targets;
	struct lane *home; /* that its targets prefer */
	uint32_t lanes;	   /* that have had one, a bit for each of the engine's */
};

struct xrcd_object {
	struct object object;
	struct xrc_domain *domain;
};

/* `fd` is -1 for a domain that nobody else can open. `flags` are open()'s. */
int xrcd_open(struct context *context, int fd, int flags, struct xrcd_object **xrcd);
void xrcd_release(struct xrcd_object *xrcd);
