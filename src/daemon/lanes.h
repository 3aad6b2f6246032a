/* The table of lanes: who owns each, and the descriptors that lead to its inbox. */
#pragma once

#include "daemon/processes.h"
#include "link/link.h"

struct lane_inbox {
	struct lane_header *header; /* NULL until its owner has sent the file to this daemon */
	int file_fd;
	int wake_fd; /* the owner's */
};

struct lanes {
	const struct state_file *file;
	const struct processes *processes;
	struct nldev *nldev;
	struct lane_inbox inboxes[MAX_LANES];
};

void lanes_init(struct lanes *lanes, const struct state_file *file,
		const struct processes *processes, struct nldev *nldev);
/* Returns a lane that has no owner, if possible one that no other host has used. */
int lanes_find_free(const struct lanes *lanes, unsigned int host, struct reason *reason);
int lanes_claim(struct lanes *lanes, uint32_t lane, uint32_t process, struct reason *reason);
/* Takes the mapping and the file of a claimed lane. */
void lanes_set_inbox(struct lanes *lanes, uint32_t lane, struct lane_inbox inbox);
bool lanes_has_inbox(const struct lanes *lanes, uint32_t lane);
/* The lane stays claimed, and its owner can send the file again. */
void lanes_drop_inbox(struct lanes *lanes, uint32_t lane);
/* If the lane's owner has ended, this gives back the memory of its rings too. */
void lanes_release(struct lanes *lanes, uint32_t lane, bool owner_ended);

/* The descriptors stay the table's. Returns -ENOENT for a lane that has no inbox. */
int lanes_get_files(const struct lanes *lanes, uint32_t lane, struct peer_files *files);
int lanes_serve_open(const struct lanes *lanes, struct call *call);
bool lane_belongs_to(const struct state *state, uint32_t lane, uint32_t process);
