/* The daemon, like firmware, owns what outlives a process. No data passes through it. */
#pragma once

#include "control/directory.h"
#include "control/protocol.h"

/* Where a new daemon finds the socket to the command that started it. */
#define STARTER_FD 3

/* What the command line sends a daemon that it has started, which answers with a control_reply. */
struct daemon_orders {
	bool adopt; /* the state of a daemon that died, instead of `settings` */
	struct settings settings;
};

/* Reads its orders from the socket. Logs to standard error until it is ready, then to a file. */
int daemon_main(int starter);
/* Removes what a daemon leaves in the directory. The caller holds the start lock. */
void daemon_clean_directory(const struct directory *directory);
