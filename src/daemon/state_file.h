/* The state file as the daemon holds it: its directory, its mapping and its storage. */
#pragma once

#include "control/directory.h"

struct state_file {
	struct directory directory;
	int fd;
	struct state *state;
};

/* Both need the directory to be open. */
int state_file_create(struct state_file *file, const struct settings *settings,
		      struct reason *reason);
int state_file_adopt(struct state_file *file, struct reason *reason);
/* Allocates storage for a part of the state that is about to be used. */
int state_file_reserve(const struct state_file *file, const void *part, size_t size,
		       struct reason *reason);
/* Gives the reason for a failure to do `what` in the directory. Returns `error`. */
int state_file_failure(const struct state_file *file, const char *what, int error,
		       struct reason *reason);
bool state_file_is_deleted(const struct state_file *file);
/* False once the directory has been emptied, when it may be another daemon's. */
bool state_file_is_in_directory(const struct state_file *file);
