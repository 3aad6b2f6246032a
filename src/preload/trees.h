/*
 * The directories that we add to /sys and /dev. Each has a public path, such as /dev/infiniband,
 * and a physical one, which is the same below the state directory.
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "sysfs/layout.h"

#define CHARACTER_DEVICE_MODE (S_IFCHR | 0666)

/* In a cluster, the host's folder in it. Empty if the program was not started by `uroce run`. */
const char *trees_state_directory(void);
/* The tree that holds a canonical public path, or NULL. */
const struct tree *trees_find(const char *path);
/* The public path within a canonical physical one, or NULL. */
const char *trees_public_path(const char *physical);
/* Returns the tree's inode, or 0 while the devices are not up. */
ino_t trees_locate(const struct tree *tree, char physical[PATH_MAX]);

/* A bit for each tree whose parent is this directory. */
unsigned int trees_in_directory(dev_t device, ino_t inode);
/* Whether any tree's parent has this inode number. */
bool trees_may_be_in(ino_t inode);

/* Whether a file of /dev/infiniband could have this name. */
bool trees_is_node_name(const char *name);
/* The number of the character device at a canonical public path, or 0. */
dev_t trees_device_number(const char *path);
/* Makes the status of a node's plain file that of a character device. */
void trees_pose_as_device(struct stat *status, dev_t number);
